PYTHON ?= python3
TESTS ?= tests
VENV_OPTIONS ?=
BIN := .venv/bin
INSTALLED := .venv/.installed
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

.PHONY: install demo docs reference quick test results-check test-oldest test-latest format wheel-check gpu-check peers

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/dialoglue run demo

docs: install
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

reference: install
	$(BIN)/python docs/reference.py

quick: install
	$(BIN)/ruff check .
	$(PYTEST) --quiet -m 'not slow'

test: install docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(PYTEST) -m 'not exhaustive'

results-check: install
	DIALOGLUE_REQUIRE_DATA=1 $(BIN)/pytest tests/benchmarks

# Each has an environment of its own, which is made anew so that no earlier version stays in it.
test-oldest: CONSTRAINTS := --constraint constraints-oldest.txt
test-oldest test-latest:
	$(PYTHON) -m venv --clear $(VENV_OPTIONS) .$@
	.$@/bin/python -m pip install --quiet $(CONSTRAINTS) --editable '.[dev]'
	.$@/bin/python -m pip list | grep -E '^(torch|transformers) '
	OMP_NUM_THREADS=1 .$@/bin/python -m pytest $(TESTS)

format: install
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

peers:
	$(PYTHON) -m venv .peers
	.peers/bin/python -m pip install --quiet --constraint constraints.txt 'setfit==1.2.*'
	$(PYTHON) -m venv .peers/autointent
	.peers/autointent/bin/python -m pip install --quiet "$$(grep ^torch constraints.txt)" 'autointent[sentence-transformers,transformers]==0.4.*'
	$(PYTHON) -m venv .peers/onnx
	.peers/onnx/bin/python -m pip install --quiet "$$(grep ^torch constraints.txt)" 'sentence-transformers[onnx]==5.7.*' 'transformers==4.57.*'

gpu-check: install
	$(BIN)/python -m benchmarks gpu_check

wheel-check: install
	bash .ci/check-wheel
