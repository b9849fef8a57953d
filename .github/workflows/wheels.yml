name: wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make test
      - run: .venv/bin/maturin sdist --out dist
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist

  wheel:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, flags: --zig --compatibility manylinux_2_28 }
          - { os: ubuntu-24.04-arm, flags: --zig --compatibility manylinux_2_28 }
          - { os: macos-latest, flags: "" }
          - { os: windows-latest, flags: "" }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        id: oldest
        with:
          python-version: "3.10"
      - name: Build
        env:
          PYO3_PYTHON: ${{ steps.oldest.outputs.python-path }}
        run: |
          python -m pip install --upgrade pip
          python -m pip install --group release
          python scripts/licenses.py
          maturin build --release --locked --strip --out dist ${{ matrix.flags }}
      - name: Check that the wheel carries LAPACK
        run: python -m zipfile --list dist/*.whl | grep "eikg/_lib/.*scipy_openblas"
      - name: Test on the oldest Python and NumPy
        run: |
          python -m pip uninstall --yes scipy-openblas32
          python -m pip install --group test dist/*.whl "numpy==1.24.*"
          python -m pytest -q
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14"
      - name: Test on the newest
        run: |
          python -m pip install --upgrade pip
          python -m pip install --group test dist/*.whl
          python -m pytest -q
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist
