"""Plots, tables and captions. Nothing here trains."""
