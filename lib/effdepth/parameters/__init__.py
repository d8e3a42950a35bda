"""Parameters: their names and ranges, the files that hold them, and how layers of them combine."""
