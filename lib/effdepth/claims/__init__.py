"""The paper's claims. Each rule is a pure function, and was fixed before any result was recorded."""
