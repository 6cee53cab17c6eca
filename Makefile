PYTHON ?= python3
BIN := .venv/bin
KERNELS := $(wildcard fastmine/_core/*.pyx fastmine/_core/*.pxd)

.PHONY: build demo test lint bench clean

build: .venv/built

demo: build
	$(BIN)/fastmine mine examples/wine.csv

test: lint
	$(BIN)/pytest -q

lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(KERNELS)
	$(BIN)/mypy

clean:
	rm -rf build .venv/built fastmine/_core/*.so

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade "setuptools>=77" "Cython>=3.1"
	$(BIN)/pip install --quiet --no-build-isolation --editable ".[dev]"
	touch $@ .venv/built

.venv/built: .venv/installed setup.py $(KERNELS)
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@
