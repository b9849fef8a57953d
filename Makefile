# Every target sets up what it needs. Only Python, Rust and make must be installed.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PYO3_PYTHON := $(BIN)/python
export VIRTUAL_ENV := $(CURDIR)/.venv

.PHONY: setup build example test lint format bench

setup: .venv/ready

.venv/ready .venv-peers/ready: %/ready: pyproject.toml
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet --upgrade pip
	$*/bin/python -m pip install --quiet --group $(if $(findstring peers,$*),peers,dev)
	touch $@

build: setup
	$(BIN)/maturin develop --release --locked --quiet

example: build
	$(BIN)/python examples/diabetes.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings

format: setup
	cargo fmt --all
	$(BIN)/ruff check --quiet --fix-only .
	$(BIN)/ruff format .

test: lint build
	cargo test --locked
	$(BIN)/pytest -q

# Without these two variables, NumPy's OpenBLAS picks its best kernels.
bench: build .venv-peers/ready
	cargo bench --locked
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benches/compare.py
