"""Turning run specs into records. Only worker processes import this, since it loads torch."""
