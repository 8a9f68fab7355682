# The first interpreter that runs. A pyenv shim can exist without its version.
PYTHON ?= $(shell for name in python$$(cat .python-version) python3.15 python3; do \
	$$name -c '' 2>/dev/null && break; done; echo $$name)
OUT ?= paper_figures
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: figures test test-slow lint docs benchmark

figures: $(VENV)/installed-figures
	$(BIN)/python -m spectralreg reproduce --out $(OUT)

# Unoptimised code compiles far sooner, and the tests' arrays are tiny.
test: XLA_FLAGS ?= --xla_backend_optimization_level=0
test: $(VENV)/installed-test
	XLA_FLAGS='$(XLA_FLAGS)' $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal -m "not slow" $(TESTS)

test-slow: $(VENV)/installed-test
	$(BIN)/python -m pytest -n 2 --dist worksteal -m slow

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python
	$(BIN)/lint-imports --no-cache

docs: $(VENV)/installed-docs
	$(BIN)/mkdocs build --strict

benchmark: $(VENV)/installed-benchmark
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python experiments/benchmark.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter-out figures,$*),[$*])'
	touch $@
