"""Arrays in, numbers out. Nothing here knows of files, workers or notebooks."""
