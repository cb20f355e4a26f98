PYTHON ?= python3
# More options for Snakemake or pytest, as in: make report ARGS="--config preset=smoke"
ARGS ?=

BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: report test benchmarks lint lock setup

report: setup
	$(BIN)/python -m snakemake $(ARGS)

test: setup
	$(BIN)/python -m pytest -n 2 $(ARGS)

benchmarks: setup
	$(BIN)/python -m snakemake benchmarks $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow/rules
	$(BIN)/python -m snakemake --lint

lock: setup
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock

setup: $(INSTALLED)

$(INSTALLED): requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"calming needs Python 3.11 or newer. Name one, as in: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-deps --requirement requirements.lock --editable .
	touch $@
