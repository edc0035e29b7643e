PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --constraint constraints.txt
INSTALL ?= $(PIP)
# On every core, where pip would use one. Like pip, it passes over the few files that need a later Python.
COMPILE := $(BIN)/python -m compileall -qq -j 0 -x /tests/ .venv/lib || true

.PHONY: demo test quick lint docs site benchmarks-toy

demo: .venv/installed
	$(BIN)/bertspace run examples/demo.csv --out runs/demo --layers all --overwrite
	@$(BIN)/bertspace change runs/demo --by genre --min-count 5 --show 5 >/dev/null
	@$(BIN)/bertspace senses runs/demo bank note spring --by genre >/dev/null
	@printf '%s\n' '' \
	  'The corpus is 70 short texts in five genres, which a language model wrote for this demo.' \
	  "docs/service.md shows such a run in Prefect's UI and on Dask's dashboard." '' \
	  'Read runs/demo/report.html, or see the words for yourself:' \
	  '  $(BIN)/bertspace explore runs/demo'

# Bytecode is kept, or each process that a test starts would compile the package again.
test: .venv/installed-for-tests
	OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -p xdist.plugin --numprocesses 2 --dist loadgroup --no-loadscope-reorder --durations 10 $(ONLY)

quick:
	@$(MAKE) test ONLY='-m "not slow"'

benchmarks-toy: .venv/installed-for-tests
	OMP_NUM_THREADS=1 $(BIN)/python benchmarks/toy.py

lint: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	.ci/mypy

docs: .venv/installed
	$(BIN)/python docs/make_reference.py

site: .venv/installed-for-tests
	$(BIN)/mkdocs build --strict

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "bertspace needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv. The first time takes a few minutes."
	$(PIP) --editable .
	@$(COMPILE)
	@touch $@

.venv/installed-for-tests: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv. The first time takes a few minutes."
	$(INSTALL) --editable '.[test]'
	@$(COMPILE)
	@touch .venv/installed $@
