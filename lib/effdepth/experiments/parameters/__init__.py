"""Parameters: their names and ranges, the files that hold them, and how sets of them combine."""
