PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/demo
	$(BIN)/python examples/triage_demo.py $(ARGS)

test: .venv/dev
	$(BIN)/pytest -n auto $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/bench
	$(BIN)/python benchmarks/compare.py --svg bench.svg $(if $(DATA),"$(DATA)") $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=25.1"

.venv/demo: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[langgraph]" pytest
	touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[all]" --group dev
	touch $@ .venv/demo

.venv/bench: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[langgraph,strands,semantic,mcp,web]" --group bench
	touch $@
