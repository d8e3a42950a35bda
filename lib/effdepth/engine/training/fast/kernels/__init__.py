"""The batched trainer's compiled kernels for the CPU, each a C file with its autograd function beside it."""
