"""All that exists only for speed. A reader of the science can skip it: the plain trainer defines training."""
