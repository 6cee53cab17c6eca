PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --no-compile
KERNELS := $(shell find fastmine/_core -name '*.pyx' -o -name '*.pxd')
BENCH = env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m pytest benchmarks -k "$(ONLY)"

.PHONY: build demo test lint docs sanitize install-check bench bench-docs bench-save bench-compare clean

build: .venv/built .venv/installed

demo: build
	$(BIN)/fastmine mine examples/bank.csv --out build/demo --force

test: lint
	$(BIN)/pytest -q -n auto --dist worksteal

lint: build .venv/with-dev .venv/with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint $(KERNELS) tests/core/*.pyx
	$(BIN)/mypy

docs: build .venv/with-docs
	rm -rf docs/api build/docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --jobs auto --conf-dir docs . build/docs
	@echo "The site starts at build/docs/index.html"

sanitize: .venv/with-dev .venv/with-test
	.ci/sanitize $(BIN)/python $(TESTS)

install-check:
	.ci/install-check $(CASES)

bench: build .venv/with-test .venv/with-bench
	$(BENCH) --benchmark-quiet --write-docs

bench-docs: build
	$(BIN)/python -m benchmarks.figures

bench-save: build .venv/with-test .venv/with-bench
	$(BENCH) -m "not peer" --benchmark-only --benchmark-autosave

bench-compare: build .venv/with-test .venv/with-bench
	$(BENCH) -m "not peer" --benchmark-only --benchmark-compare

clean:
	rm -rf build docs/api .venv/built
	find fastmine/_core -name '*.so' -delete

.venv/tools:
	$(PYTHON) -m venv .venv
	$(INSTALL) --upgrade "setuptools>=77" "Cython>=3.1"
	@touch $@

# The kernels are built before pip installs the package, since pip would hide the compiler's output.
.venv/built: .venv/tools setup.py $(KERNELS)
	@echo "Compiling the kernels that have changed. On two cores, all of them take a minute."
	$(BIN)/python setup.py --quiet build_ext --inplace
	@touch $@

.venv/installed: pyproject.toml | .venv/built
	$(INSTALL) --no-build-isolation --editable .
	@touch $@

# One of the extras in pyproject.toml.
.venv/with-%: .venv/installed
	$(INSTALL) --no-build-isolation --editable ".[$*]"
	@touch $@
