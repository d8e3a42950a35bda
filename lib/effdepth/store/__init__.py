"""What is kept of runs, and where: records, checkpoints, weights and archives."""
