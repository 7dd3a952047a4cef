# The first of these that is a supported Python, unless PYTHON=... names another.
SUPPORTED := import sys; sys.exit(not (3, 10) <= sys.version_info < (3, 13))
PYTHON ?= $(firstword $(foreach python,python3 python3.11 python3.12 python3.10,\
	$(shell $(python) -c '$(SUPPORTED)' 2>/dev/null && echo $(python))))
BIN := .venv/bin
STUDENTS := data/friends.csv --nodes data/students.csv

.PHONY: demo test lint install

demo: install
	mkdir -p build/demo
	$(BIN)/disen train $(STUDENTS) --factors dorm,year,club --out build/demo/model --overwrite
	$(BIN)/disen explain build/demo/model $(STUDENTS) -o build/demo/reasons.csv \
		--report build/demo/factors.html --overwrite
	$(BIN)/disen why build/demo/model $(STUDENTS) "Mei Oriel" "Ada North"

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

.venv/installed: pyproject.toml constraints.txt
	@test -n "$(PYTHON)" || { echo "Needs Python 3.10 to 3.12: make PYTHON=/path/to/python" >&2; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
