"""The measurements: NCC error, collapse and effective depth, and `probe`, which takes them on any model."""
