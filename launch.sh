#!/usr/bin/env bash
# ./launch.sh                           set up, then run the demo
# ./launch.sh test                      set up, then run lint, types and tests
# ./launch.sh RECIPE [key=value ...]    set up, then run a recipe on the available devices
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$root/.venv
gpus=$(nvidia-smi --list-gpus 2>/dev/null | grep -c '^GPU' || true)

set_up() {
    local extras=$1 inputs
    inputs=$(cat "$root/pyproject.toml" "$root/constraints.txt" "$root/.python-version" | cksum)
    [[ $(cat "$venv/installed-$extras" 2>/dev/null) == "$inputs" ]] && return
    echo "Installing into $venv; the first time takes a few minutes." >&2
    "${PYTHON:-python$(<"$root/.python-version")}" -m venv "$venv"
    "$venv/bin/pip" install -qq --constraint "$root/constraints.txt" --editable "$root[$extras]" >&2
    echo "$inputs" >"$venv/installed-$extras"
}

if [[ ${1:-} == test ]]; then
    set_up dev
    cd "$root"
    export PATH=$venv/bin:$PATH
    ruff check
    ruff format --check
    mypy
    lint-imports --no-cache
    exec pytest -q "${@:2}"
fi

if ((gpus > 0)); then set_up qlora,vllm; else set_up qlora; fi
[[ $# -gt 0 && $1 != *=* && $1 != -* ]] || set -- "$root/recipes/demo.yaml" "$@"

# Unlike nvidia-smi, torch honours CUDA_VISIBLE_DEVICES.
((gpus < 2)) || gpus=$("$venv/bin/python" -c "import torch; print(torch.cuda.device_count())")
if ((gpus > 1)); then
    exec "$venv/bin/accelerate" launch --multi_gpu --num_processes "$gpus" --module manymodes run "$@"
fi
exec "$venv/bin/manymodes" run "$@"
