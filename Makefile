PYTHON ?= python3
BIN := .venv/bin
KERNELS := $(shell find fastmine/_core -name '*.pyx' -o -name '*.pxd')
BENCH = env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m pytest benchmarks -k "$(ONLY)"

.PHONY: build demo test lint sanitize install-check bench bench-save bench-compare clean

build: .venv/built

demo: build
	$(BIN)/fastmine mine examples/wine.csv

test: lint
	$(BIN)/pytest -q

lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint $(KERNELS)
	$(BIN)/mypy

sanitize: .venv/installed
	.ci/sanitize $(BIN)/python $(TESTS)

install-check:
	.ci/install-check $(CASES)

bench: build .venv/peers
	$(BENCH) --benchmark-quiet --write-docs

bench-save: build .venv/peers
	$(BENCH) -m "not peer" --benchmark-only --benchmark-autosave

bench-compare: build .venv/peers
	$(BENCH) -m "not peer" --benchmark-only --benchmark-compare

clean:
	rm -rf build .venv/built
	find fastmine/_core -name '*.so' -delete

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade "setuptools>=77" "Cython>=3.1"
	$(BIN)/pip install --quiet --no-build-isolation --editable ".[dev,test]"
	touch $@ .venv/built

.venv/built: .venv/installed setup.py $(KERNELS)
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

.venv/peers: .venv/installed
	$(BIN)/pip install --quiet --no-build-isolation --editable ".[bench]"
	touch $@
