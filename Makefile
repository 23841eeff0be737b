PYTHON ?= python3
BIN := .venv/bin

.PHONY: palms test lint install

palms: .venv/core
	$(BIN)/python -m diffpalm.generate

test: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable .
	touch $@

.venv/installed: .venv/core
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@
