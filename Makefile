PYTHON ?= python3
TESTS ?= tests
VENV_OPTIONS ?=
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo docs test test-oldest test-latest format wheel-check gpu-check peers

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/dialoglue run demo

docs: install
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

test: install docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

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
	$(PYTHON) -m venv .peers/onnx
	.peers/onnx/bin/python -m pip install --quiet "$$(grep ^torch constraints.txt)" 'sentence-transformers[onnx]==5.7.*' 'transformers==4.57.*'

gpu-check: install
	$(BIN)/python -m benchmarks gpu_check

wheel-check: install
	bash .ci/check-wheel
