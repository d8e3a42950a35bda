"""Executing the notebooks, verifying them, and the report."""
