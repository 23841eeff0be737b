#!/usr/bin/env bash
# Run each command on the GPU at a small size, and then the benchmarks that a GPU changes. It needs no real palms.
# DEVICE=cpu rehearses the first part.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
device=${DEVICE:-cuda}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH}

check() {
    local start=$SECONDS
    python -m "diffpalm.$1" "${@:2}" "device=$device" > log 2>&1 || { tail -n 20 log; echo "Failed: $*"; exit 1; }
    echo "| $* | $((SECONDS - start)) s |"
}

check generate ids=12 samples=4 out=train
check generate ids=6 samples=3 seed=9001 out=test
check train_diffusion data=train init=bundled steps=3 batch_size=4 out=denoiser
check distil generator=denoiser data=train features=null steps=3 batch_size=4 out=student
check train_recog data=train steps=3 batch_size=16 out=recogniser
check train_recog data=train config=paper steps=3 batch_size=8 out=paper
check evaluate 'recogniser=[recogniser,bocv,registered]' data=test out=scores
check verify test/images/0000001/0001.png test
check assess data=test out=report
[ "$device" = cpu ] || python "$root/scripts/benchmark.py" generation train_diffusion train_recog
