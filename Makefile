PYTHON ?= python3
BIN := .venv/bin

.PHONY: run setup test lint results

run: setup
	$(BIN)/bandwise app

setup: .venv/.installed

test: lint
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rebuilds results.duckdb. With BANDWISE_TEST_DATA set, the reference sweeps are measured again first.
results: setup
	$(BIN)/python -m benchmarks.reference

.venv/.installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@
