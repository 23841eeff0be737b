#!/usr/bin/env bash
# Install diffpalm outside the checkout, from a wheel or from the source given, and use only what came with it.
# Its dependencies are those of .venv.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
python=$root/.venv/bin/python
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

if [ $# = 0 ]; then
    # From a copy, since setuptools would also pack whatever an earlier build left in build/.
    mkdir source
    cp -r "$root"/{diffpalm,pyproject.toml,README.md,LICENSE} source
    "$python" -m pip wheel --quiet --no-deps --wheel-dir dist ./source
    set -- dist/*.whl
fi
"$python" -m pip install --quiet --no-deps --target site "$1"
export PYTHONPATH=$work/site
"$python" -c "import diffpalm; assert diffpalm.__file__.startswith('$work/site'), diffpalm.__file__"
diff --recursive --exclude __pycache__ "$root/diffpalm" site/diffpalm

site/bin/diffpalm generate -m ids=4 samples=2 seed=0,1 'out=palms${seed}'
site/bin/diffpalm train_recog data=palms0 steps=2 batch_size=8 out=recogniser
site/bin/diffpalm evaluate recogniser=recogniser data=palms1
site/bin/diffpalm evaluate data=palms1
