#!/usr/bin/env bash
# Tests the wheel in dist/ in a clean venv outside the checkout, with the tests of the sdist.
# Usage: scripts/test-wheel.sh PYTHON_VERSION NUMPY_REQUIREMENT
set -euo pipefail
dist=$(cd "$(dirname "$0")/../dist" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

python="python$1"
if ! "$python" -c '' 2>/dev/null; then
    command -v micromamba >/dev/null || { echo "Install $python or micromamba." >&2; exit 1; }
    micromamba create --quiet --yes --prefix "$work/interpreter" --channel conda-forge "python=$1"
    python="$work/interpreter/bin/python"
fi
"$python" -m venv venv
tar xf "$dist"/eikg-*.tar.gz --strip-components 1
rm -r python rust

venv/bin/python -m pip install --quiet --upgrade pip
venv/bin/python -m pip install --quiet "$dist"/eikg-*.whl "$2"
venv/bin/python -c '
import sys, numpy, eikg
model = eikg.EIKGPolynomialRegressor().fit([[0], [1], [2], [3]], [1, 2, 5, 10])
assert abs(model.predict([[1.5]])[0] - 3.25) < 1e-12 and abs(model.singular_values_[0] - 2) < 1e-12
print("Works with no extras on Python", sys.version.split()[0], "and NumPy", numpy.__version__)'
venv/bin/python -m pip install --quiet --only-binary :all: --group test "$2"
venv/bin/python -m pytest -q -n auto
