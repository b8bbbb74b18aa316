PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/installed
	$(BIN)/rulenet compile examples/speeding.rules
	$(BIN)/rulenet eval examples/speeding.rules -e sedan -e speed=115 -e raining=0.7 -e load=0.5
	$(BIN)/rulenet eval examples/speeding.rules examples/speeding.csv --keep id

test: .venv/dev-installed
	$(BIN)/pytest -q -n auto

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/peers-installed
	@$(BIN)/python -m benchmarks $(ONLY)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -qq "pip>=25.1"
	$(BIN)/pip install -qq -e .
	touch $@

.venv/dev-installed: .venv/installed
	$(BIN)/pip install -qq -e ".[all]" --group dev
	touch $@

.venv/peers-installed: .venv/dev-installed
	$(BIN)/pip install -qq --group peers
	$(PYTHON) -m venv .venv-fuzzylite
	$(BIN)/pip --python .venv-fuzzylite install -qq --group fuzzylite
	touch $@
