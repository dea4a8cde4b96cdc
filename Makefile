PYTHON ?= python3
BIN := .venv/bin
NEWEST ?= 3.14
# Other versions may print other last digits, so there a notebook need only run.
ELSEWHERE := -m pytest -n 2 --dist loadgroup --nbval-lax --ignore=tests/browser
PLATFORMS := x86_64-pc-windows-msvc aarch64-apple-darwin x86_64-apple-darwin
KERNEL_TESTS := tests/runtime tests/trees tests/complexity tests/clustering tests/aggregation \
	tests/flattening tests/evaluation tests/test_neighbors.py tests/test_relevance.py

.PHONY: lab test test-lowest test-conda test-generic check-wheels lint notebooks docs screenshot benchmark

lab: .venv/has-test
	$(BIN)/python -m toolkit course course --solutions
	$(BIN)/jupyter lab --config=notebooks/.lab.json $(ARGS) course

test: .venv/has-test
	$(BIN)/pytest -n 2 --dist loadgroup $(ARGS)

test-lowest: .venv/lowest/ready
	NUMBA_CACHE_DIR=$(CURDIR)/.venv/lowest/cache .venv/lowest/bin/python $(ELSEWHERE) $(ARGS)

test-conda: .venv/conda/ready
	NUMBA_CACHE_DIR=$(CURDIR)/.venv/conda/cache .venv/conda/bin/python $(ELSEWHERE) $(ARGS)

# Kernels compiled for the oldest processor of this family, without AVX or fused multiply-add.
test-generic: .venv/has-test
	NUMBA_CPU_NAME=generic NUMBA_CACHE_DIR=$(CURDIR)/.venv/generic-cache \
		$(BIN)/pytest -n 2 --dist loadgroup $(KERNEL_TESTS) $(ARGS)

# Fails if a dependency would need a compiler on Windows or on either kind of Mac.
check-wheels: .venv/uv/ready
	set -e; for platform in $(PLATFORMS); do for python in 3.11 3.12 3.13; do \
		.venv/uv/bin/uv pip compile --quiet pyproject.toml --only-binary :all: \
			--extra dask --extra formats --extra image \
			--python-platform $$platform --python-version $$python >/dev/null; \
		echo "Wheels resolve for $$platform on Python $$python."; \
	done; done

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

notebooks: .venv/has-test
	$(BIN)/python notebooks/refresh.py $(ARGS)

docs: .venv/has-test
	$(BIN)/python -m docs.docstrings

screenshot: .venv/has-test
	$(BIN)/python -m docs.screenshot

# One peer pins an old NumPy, and another builds only beside NumPy and with no nvcc on the path.
benchmark: .venv/has-test .venv/has-benchmark
	PATH=/usr/bin:/bin $(BIN)/python -m pip install --quiet --no-deps --no-build-isolation somoclu
	$(BIN)/python -m pip install --quiet --no-deps fasterrisk fuzzy-c-means fast-select
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Installs one of pyproject.toml's extras. After that, nothing needs a network.
.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	$(BIN)/python -m toolkit compile
	touch $@

# What users get is at its floor. The tools that test it then come at their newest.
.venv/lowest/ready: pyproject.toml
	python3.11 -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet uv
	$(@D)/bin/uv pip install --quiet --python $(@D) --resolution lowest-direct \
		--requirements pyproject.toml --extra dask --extra formats --extra image
	$(@D)/bin/uv pip install --quiet --python $(@D) --editable ".[test]"
	touch $@

.venv/uv/ready:
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet uv
	touch $@

.venv/conda/ready: environment.yml pyproject.toml
	micromamba create --quiet --yes --prefix $(CURDIR)/$(@D) --file environment.yml python=$(NEWEST)
	$(@D)/bin/python -m pip install --quiet --editable ".[test]"
	touch $@
