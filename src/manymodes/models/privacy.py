"""Keeps libraries from contacting the hub for anything but the models that were asked for."""

import logging
import sys
from importlib import import_module
from importlib.util import find_spec

from huggingface_hub import constants


def restrain_libraries() -> None:
    # TRL reports each trainer. In a notebook it is too late for the environment variable.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    # On CPUs with bf16, importing bitsandbytes fetches a kernel and runs it, or else advises to.
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    if "bitsandbytes" not in sys.modules and find_spec("bitsandbytes") and find_spec("kernels"):
        kernels = import_module("kernels")
        sys.modules["kernels"] = None  # type: ignore[assignment]
        try:
            import_module("bitsandbytes")
        finally:
            sys.modules["kernels"] = kernels
