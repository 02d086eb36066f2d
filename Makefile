# Needs only Python 3.11 or later. To choose one: make test PYTHON=python3.12
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
MODELS := src/progsmith/models/ready_made

.PHONY: install demo models test lint bench gpu-check

install: $(INSTALLED)

demo: $(INSTALLED)
	$(BIN)/progsmith sample --count 20

# The OpenCL model starts from the C model, so that one comes first.
models: $(INSTALLED)
	$(BIN)/progsmith train --config recipes/c.toml --out $(MODELS)/c
	$(BIN)/python recipes/opencl_model.py $(MODELS)/opencl

# The tests start hundreds of interpreters. Under PYTHONDONTWRITEBYTECODE each would compile anew.
# Many tests wait for other processes, so three at a time keep two cores busy.
test: $(INSTALLED)
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(MAKE) --keep-going -f benchmarks/Makefile PYTHON=$(BIN)/python

# GPU nodes are often offline, so this installs nothing. Without .venv it uses $(PYTHON) as it is.
gpu-check:
	$(MAKE) -f benchmarks/Makefile gpu-check PYTHON=$(or $(wildcard $(BIN)/python),$(PYTHON))

$(INSTALLED): pyproject.toml constraints.txt
	@test -x $(BIN)/pip || $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
	    echo "progsmith needs Python 3.11 or later, and $(PYTHON) is older or missing." \
	         "Name another, as in: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@touch $@
