PYTHON ?= python3
BIN := .venv/bin

.PHONY: lab test lint notebooks benchmark

lab: .venv/has-test
	$(BIN)/jupyter lab --config=notebooks/.lab.json $(ARGS) notebooks

test: .venv/has-test
	$(BIN)/pytest -n 2 --dist loadscope $(ARGS)

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

notebooks: .venv/has-test
	$(BIN)/python notebooks/refresh.py $(ARGS)

# One peer pins an old NumPy, and another builds only beside NumPy and with no nvcc on the path.
benchmark: .venv/has-test .venv/has-benchmark
	PATH=/usr/bin:/bin $(BIN)/python -m pip install --quiet --no-deps --no-build-isolation somoclu
	$(BIN)/python -m pip install --quiet --no-deps fuzzy-c-means fast-select
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Installs one of pyproject.toml's extras. After that, nothing needs a network.
.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	$(BIN)/python -m toolkit compile
	touch $@
