"""What a vLLM engine leaves in its process, and would pass on to the next one."""

import gc
import sys

import torch
from torch._dynamo.convert_frame import _bytecode_hooks


class Leftovers:
    """Made before an engine starts."""

    def __init__(self) -> None:
        self._earlier_hooks = set(_bytecode_hooks)

    def clear(self) -> None:
        # A compiled model registers a hook with torch, which then holds its weights for good.
        for key in set(_bytecode_hooks) - self._earlier_hooks:
            del _bytecode_hooks[key]
        # These are keyed on addresses, which an engine with another rank may be given again.
        if kernels := sys.modules.get("vllm.lora.ops.triton_ops.utils"):
            kernels._LORA_A_PTR_DICT.clear()
            kernels._LORA_B_PTR_DICT.clear()
        if platforms := sys.modules.get("vllm.platforms"):
            # torch refuses to record into a pool whose graphs are gone.
            type(platforms.current_platform)._global_graph_pool = None
        gc.collect()
        torch.cuda.empty_cache()
