"""Data sets: what they are, how they are read, and how training sets are drawn from them."""
