PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4

.PHONY: demo test test-quick test-full lint format docs constraints

demo: $(INSTALLED)
	$(BIN)/poly demo

test: $(INSTALLED)
	$(PYTEST) -m "not exhaustive"

test-quick: $(INSTALLED)
	$(PYTEST) -m "not slow and not exhaustive"

test-full: $(INSTALLED)
	$(PYTEST)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(INSTALLED)
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .

docs: $(INSTALLED)
	$(BIN)/python docs/generate.py

constraints: $(INSTALLED)
	sed -i.old '2,$$d' constraints.txt && rm constraints.txt.old
	$(BIN)/python -m pip freeze --exclude-editable >> constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,s3,semantic]"
	touch $@
