"""Turning run specs into records. It loads torch, so whatever only reads records must not import it."""
