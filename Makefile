# The first Python that has DGL, or else a later one, unless PYTHON=... names another.
pythons = $(foreach python,$(2),\
	$(shell $(python) -c 'import sys; sys.exit(not $(1))' 2>/dev/null && echo $(python)))
PYTHON ?= $(firstword \
	$(call pythons,sys.version_info.minor in (10, 11, 12),python3 python3.11 python3.12 python3.10) \
	$(call pythons,sys.version_info.minor > 12,python3 python3.13 python3.14))
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
SHOPS := data/dealings.csv --nodes data/shops.csv

.PHONY: demo test lint install

demo: .venv/runs
	mkdir -p build/demo
	$(BIN)/disen train $(SHOPS) --label status --out build/demo/model --overwrite
	$(BIN)/disen predict build/demo/model $(SHOPS) --rank fraud --top 10
	$(BIN)/disen why build/demo/model $(SHOPS) shop0485
	$(BIN)/disen evaluate build/demo/model $(SHOPS) --report build/demo/model.html --overwrite

# With bytecode on disk, the processes that tests start need not compile the package again.
test: install
	PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 \
		$(BIN)/pytest --numprocesses 2 --dist worksteal $(PYTEST_FLAGS)

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install: .venv/installed

.venv/installed: .venv/runs
	$(PIP) --editable '.[dev]'
	touch $@

.venv/runs: pyproject.toml constraints.txt
	@test -n "$(PYTHON)" || { echo "Needs Python 3.10 or later: make PYTHON=/path/to/python" >&2; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@
