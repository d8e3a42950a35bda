"""The paper's networks, and a user's own architecture."""
