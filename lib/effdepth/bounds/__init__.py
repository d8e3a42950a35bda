"""The bound and its terms, witnesses, and the norm bounds."""
