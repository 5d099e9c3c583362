PYTHON ?= python3
BIN := .venv/bin
RUNNABLE := .venv/.runnable
INSTALLED := .venv/.installed
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# Many tests wait on servers and agents, so more workers than cores pay off.
PYTEST := $(BIN)/pytest -n 4 --dist worksteal

.PHONY: demo test test-long test-quick test-full test-latest lint format docs constraints

demo: $(RUNNABLE)
	$(BIN)/poly demo

test: $(INSTALLED)
	$(PYTEST) -m "not long and not exhaustive"

test-long: $(INSTALLED)
	$(PYTEST) -m "long and not exhaustive"

test-quick: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow and not exhaustive"

test-full: $(INSTALLED)
	POLY_TEST_COLD=1 $(PYTEST)

# Everything is fetched afresh, so that "newest" means today's.
test-latest:
	latest=$$(mktemp -d /var/tmp/polyharness-latest-XXXXXX) && chmod 755 $$latest && trap 'rm -rf $$latest' EXIT && \
	$(PYTHON) -m venv $$latest/venv && \
	$$latest/venv/bin/python -m pip install --quiet --editable ".[cluster,dev,s3,semantic]" && \
	CI=true POLY_TEST_LATEST=1 POLY_TEST_TOOLS=$$latest/tools $$latest/venv/bin/pytest -n 4 --dist worksteal -m contract

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/python -m tests.ecosystem_names

format: $(INSTALLED)
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .

docs: $(INSTALLED)
	$(BIN)/python -m docs.generate
	$(BIN)/python -m tests.surface

constraints: $(INSTALLED)
	sed -i.old '2,$$d' constraints.txt && rm constraints.txt.old
	$(BIN)/python -m pip freeze --exclude-editable >> constraints.txt

# The demo does not wait for the test tools and the extras.
$(RUNNABLE): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) ".[cluster,dev,s3,semantic]"
	touch $(RUNNABLE) $@
