PYTHON ?= python3
VENV ?= .venv
SEEDS ?= 20000
MINUTES ?= 30
JOBS ?= 2
BIN := $(VENV)/bin

.PHONY: demo test lint bench soak soak-real fuzz platforms

demo: $(VENV)/.has-demos
	$(BIN)/tickwire demo

test: $(VENV)/.has-dev
	$(BIN)/pytest -n auto

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# pyenet needs a compiler and does not build on every Python. Without it, its rows are skipped.
bench: $(VENV)/.has-dev $(VENV)/.has-bench
	$(BIN)/python -m pip install --quiet pyenet >/dev/null 2>&1 || echo "pyenet could not be installed"
	$(BIN)/python -m bench $(TOPICS)

soak: $(VENV)/.has-dev
	$(BIN)/python -m soak --seeds $(SEEDS) --jobs $(JOBS)

# Linux only: it makes network namespaces, with unshare, nsenter, ip and nft.
soak-real: $(VENV)/.has-dev
	$(BIN)/python -m soak.real --minutes $(MINUTES)

fuzz: $(VENV)/.has-dev $(VENV)/.has-fuzz
	$(BIN)/python -m fuzz --jobs $(JOBS)

# For example: make platforms STEPS="windows arm" TESTS="tests/portable tests/state"
platforms: $(VENV)/.has-platforms
	$(BIN)/python -m platforms $(STEPS) --tests="$(TESTS)"

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra, so that a target installs only what it needs.
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
