# Every target sets up what it needs. Only Python, Rust and make must be installed.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
OLDEST_SKLEARN := .venv/oldest-sklearn
# The tests start a PostgreSQL server: Debian's if it is installed, and otherwise conda-forge's.
POSTGRES := $(or $(lastword $(wildcard /usr/lib/postgresql/*/bin)),$(CURDIR)/.venv/postgresql/bin)
export PYO3_PYTHON := $(BIN)/python
export VIRTUAL_ENV := $(CURDIR)/.venv

.PHONY: setup build example test lint format wheels bench bench-accuracy bench-agreement bench-bezier bench-boosting bench-calls bench-explain bench-groups bench-kernel bench-pursuit bench-raw-speed bench-scale bench-sweep bench-ugly

setup: .venv/ready

# $(call venv,folder,dependency group)
define venv
$(1)/ready: pyproject.toml
	$(PYTHON) -m venv $(1)
	$(1)/bin/python -m pip install --quiet --upgrade pip
	$(1)/bin/python -m pip install --quiet --group $(2)
	touch $$@
endef
$(eval $(call venv,.venv,dev))
# eikgpolynomial has our import name, and pytorch-bsf brings gigabytes of PyTorch.
$(eval $(call venv,.venv-peers,peers))
$(eval $(call venv,.venv-bezier,bezier-peer))

# maturin's --quiet does not reach the pip that it runs.
build: setup
	PIP_QUIET=1 $(BIN)/maturin develop --release --locked --quiet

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

test: lint build $(OLDEST_SKLEARN) $(POSTGRES)
	cargo test --locked
	PATH="$(POSTGRES):$$PATH" $(BIN)/pytest -q -n auto
	PYTHONPATH=$(OLDEST_SKLEARN) $(BIN)/pytest -q tests/test_sklearn.py

$(OLDEST_SKLEARN): | setup
	$(BIN)/python -m pip install --quiet --no-deps --target $@ scikit-learn==1.6.0

$(CURDIR)/.venv/postgresql/bin: | setup
	micromamba create --quiet -y -p $(@D) -c conda-forge postgresql || echo "PostgreSQL's tests will be skipped."

# Zig links against an old glibc, so that the wheel runs on older systems than this one.
wheels: setup
	$(BIN)/python -m pip install --quiet --group release
	$(BIN)/python scripts/licenses.py
	rm -rf dist
	PATH="$(BIN):$$PATH" maturin build --sdist --release --locked --strip --zig --compatibility manylinux_2_28 --out dist
	scripts/test-wheel.sh 3.10 "numpy==1.24.*"
	scripts/test-wheel.sh 3.14 numpy

# Without these two variables, NumPy's OpenBLAS picks its best kernels.
BENCH := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python

bench: build .venv-peers/ready
	cargo bench --locked
	$(BENCH) benches/compare.py

bench-accuracy: build
	$(BENCH) benches/accuracy.py $(or $(DATA),$(error Give a folder of CSV tables: make bench-accuracy DATA=folder))

bench-agreement: build .venv-peers/ready
	$(BENCH) benches/agreement.py $(or $(DATA),$(error Give a folder of CSV tables: make bench-agreement DATA=folder))

bench-sweep: build .venv-peers/ready
	$(BENCH) benches/sweep.py $(or $(SEED),0)

bench-pursuit: build
	$(BENCH) benches/pursuit.py

bench-boosting: build
	$(BIN)/python -m pip install --quiet --group raw-peers
	$(BENCH) benches/boosting.py $(or $(DATA),$(error Give a folder of CSV tables: make bench-boosting DATA=folder))

bench-kernel: build
	$(BIN)/python -m pip install --quiet --group surrogate-peers
	$(BENCH) benches/kernel.py $(or $(DATA),$(error Give a folder of CSV tables: make bench-kernel DATA=folder))

bench-explain: build
	$(BIN)/python -m pip install --quiet --group raw-peers
	$(BENCH) benches/explain.py

bench-groups: build
	$(BIN)/python -m pip install --quiet polars-ols
	$(BENCH) benches/groups.py

bench-calls: build
	$(BENCH) benches/calls.py $(or $(SEED),0)

bench-ugly: build
	$(BENCH) benches/ugly.py $(or $(SEEDS),20)

bench-raw-speed: build
	$(BIN)/python -m pip install --quiet --group raw-peers
	$(BENCH) benches/raw_speed.py

bench-scale: build
	$(BENCH) benches/scale.py

bench-bezier: build .venv-bezier/ready
	$(BENCH) benches/bezier.py
