"""What nearly every notebook imports. The process from which kernels are forked imports it once, for all of them."""

import gc
import os
from importlib import import_module

os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")  # as a kernel does at its start
for name in (
    "ipykernel.kernelapp",
    "matplotlib.backends.backend_pdf",
    "pyarrow.parquet",
    "seaborn",
    "effdepth.notebook.article",
    "effdepth.notebook.summary",
):
    import_module(name)
gc.freeze()  # or each kernel's collector would walk all of this, and so copy its pages
