"""Training, and the scheduling of it on workers. A reader of the science can skip this."""
