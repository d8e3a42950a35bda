"""Which runs a notebook needs, and the tidy tables that they make."""
