PYTHON ?= python3
BIN := .venv/bin

# The path of that Python version, if one really runs. A pyenv shim does only with PYENV_VERSION.
python_of = $(shell PYENV_VERSION=$(1) python$(1) -c "import sys; print(sys.executable)" 2>/dev/null)

OLDEST_langgraph := langchain==1.2.11 langchain-core==1.2.21 langgraph==1.1.5 langchain-anthropic==1.4.0 \
	langchain-openai==1.1.12 langchain-google-genai==4.2.1 langgraph-checkpoint-sqlite==3.1.2
OLDEST_strands := "strands-agents[anthropic,openai]==1.62.0"
OLDEST_openai-agents := openai-agents==0.19.0
OLDEST_pydantic-ai := "pydantic-ai-slim[anthropic,google,openai]==2.54.0" anthropic==1.9.0
OLDEST_deep-agents := deepagents==0.7.0 langchain-openai==1.8.11

# Deep Agents has no extra of its own, and no release for Python 3.10.
OLDEST_EXTRA = $*
OLDEST_PYTHON = 3.10
test-oldest-deep-agents: OLDEST_EXTRA = langgraph
test-oldest-deep-agents: OLDEST_PYTHON = 3.11

.PHONY: demo test test-oldest test-install lint bench

demo: .venv/demo
	$(BIN)/python examples/triage_demo.py $(ARGS)

test: .venv/dev
	$(BIN)/pytest -n auto $(ARGS)

test-oldest: $(addprefix test-oldest-,langgraph strands openai-agents pydantic-ai deep-agents)

test-oldest-%: .venv/dev
	$(BIN)/uv venv --quiet --clear --python "$(or $(call python_of,$(OLDEST_PYTHON)),$(BIN)/python)" .venv-oldest-$*
	$(BIN)/uv pip install --quiet --python .venv-oldest-$* --editable ".[$(OLDEST_EXTRA)]" $(OLDEST_$*) \
		pytest==9.2.0 pytest-xdist==3.9.0 hypothesis==6.168.5 respx==0.23.1
	.venv-oldest-$*/bin/pytest -n auto tests/$(subst -,_,$*) $(ARGS)

test-install: .venv/dev
	INSTALL_PYTHONS="$(call python_of,3.10):$(call python_of,3.13)" $(BIN)/pytest -m install tests/test_install.py $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/bench
	$(BIN)/python benchmarks/compare.py --svg bench.svg $(if $(DATA),"$(DATA)") $(ARGS)

.venv/made:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=25.1"
	touch $@

.venv/demo: pyproject.toml | .venv/made
	$(BIN)/pip install --quiet --editable ".[langgraph]" pytest hypothesis
	touch $@

.venv/dev: pyproject.toml | .venv/made
	$(BIN)/pip install --quiet --editable ".[all]" --group dev
	touch $@ .venv/demo

.venv/bench: pyproject.toml | .venv/made
	$(BIN)/pip install --quiet --editable ".[all]" --group bench
	touch $@
