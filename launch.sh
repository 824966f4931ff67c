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

# A grid starts its own process for each GPU. Unlike nvidia-smi, torch honours CUDA_VISIBLE_DEVICES.
count_processes() {
    "$venv/bin/python" - "$@" <<'PYTHON'
import sys, torch
from manymodes.config.loading import load_recipe
name, *overrides = (each for each in sys.argv[1:] if not each.startswith("-"))
print(1 if load_recipe(name, overrides).grid else torch.cuda.device_count())
PYTHON
}

# A recipe that does not load is left for the command to explain.
if ((gpus > 1)) && processes=$(count_processes "$@" 2>/dev/null) && ((processes > 1)); then
    exec "$venv/bin/accelerate" launch --multi_gpu --num_processes "$processes" --module manymodes run "$@"
fi
exec "$venv/bin/manymodes" run "$@"
