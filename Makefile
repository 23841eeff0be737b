PYTHON ?= python3
BIN := .venv/bin

.PHONY: palms test lint install

palms: install
	$(BIN)/python -m diffpalm.generate

test: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable '.[dev]'
# mediapipe brings a desktop OpenCV that needs libGL, and it lands on top of the headless one.
	$(BIN)/python -m pip uninstall --quiet --yes opencv-contrib-python
	$(BIN)/python -m pip install --quiet --force-reinstall --no-deps opencv-python-headless
	touch $@
