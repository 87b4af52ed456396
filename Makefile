PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# These fly against the clock, so they get the computer to themselves.
IN_REAL_TIME := tests/hil tests/workflows/test_loop_in_tank.py

.PHONY: install demo test lint docs

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[dev]"
	$(BIN)/python -m pip install --constraint constraints.txt --no-deps dm_control
	touch $@

demo: install
	$(BIN)/reeftwin demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(addprefix --ignore=,$(IN_REAL_TIME))
	$(BIN)/pytest $(IN_REAL_TIME)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/sphinx-build --fail-on-warning --quiet docs build/site
