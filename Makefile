PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: quick install test lint bench land

quick: $(INSTALLED)
	$(BIN)/effdepth run

install: $(INSTALLED)

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

land: $(INSTALLED)
	$(BIN)/python scripts/land.py $(RUNS)

bench: $(INSTALLED)
	$(BIN)/python benchmarks/speed.py $(BENCH)
	$(BIN)/python benchmarks/one_step.py
	$(BIN)/python benchmarks/wide.py
	$(BIN)/python benchmarks/threads.py
	$(BIN)/python benchmarks/witness.py
	$(BIN)/python benchmarks/probing.py
	$(BIN)/python benchmarks/own_model.py
	$(BIN)/python benchmarks/scaling.py

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "effdepth needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
