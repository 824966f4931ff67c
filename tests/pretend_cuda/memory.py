"""Where tensors are. A storage with a mark counts as the GPU's, and its tensors say so to Python."""

from contextlib import contextmanager
from types import SimpleNamespace

import torch
from torch import Tensor
from torch._C import DisableTorchFunction, DispatchKey, TensorBase
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

aten = torch.ops.aten
CPU, GPU = torch.device("cpu"), torch.device("cuda", 0)
FROM_DATA = {"tensor", "as_tensor", "asarray", "new_tensor"}
SUBSCRIPTS = {"__getitem__", "__setitem__"}
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
READ_BY_HOST = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}

now = SimpleNamespace(asked=None, near_gpu=False, in_kernel=False, capture=None)
"""Whether the call in progress names the GPU (None if it names no device), and has an argument there."""


@contextmanager
def during(**changes):
    before = vars(now).copy()
    vars(now).update(changes)
    try:
        yield
    finally:
        vars(now).update(before)


@contextmanager
def plain_torch():
    with during(in_kernel=True), DisableTorchFunction(), _disable_current_modes():
        yield


def storage(tensor):
    with DisableTorchFunction():
        return TensorBase.untyped_storage(tensor)


def on_gpu(tensor):
    return not now.in_kernel and hasattr(storage(tensor), "on_gpu")


def marked(memory):
    if memory.device == CPU:  # Not the meta device.
        memory.on_gpu = True
    return memory


def is_gpu(device):
    return isinstance(device, int) or str(device).startswith("cuda")


def tensors_in(values):
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from tensors_in(value)


def involve_host(what):
    """All host memory is pageable here, so a graph can hold no copy to or from it."""
    if now.capture:
        raise RuntimeError(f"CUDA error: operation not permitted when stream is capturing: {what}")


class Placement(TorchFunctionMode):
    """Notes which device a call asks for, and gives it the CPU."""

    def __torch_function__(self, function, _types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        if name in {"__get__", "__set__", "device", "_parse_to"} or now.in_kernel:
            return function(*args, **kwargs)
        asked = None if kwargs.get("device") is None else is_gpu(kwargs["device"])
        kwargs.pop("pin_memory", None)
        if asked:
            kwargs["device"] = CPU
        if name in FROM_DATA:
            with during(asked=None, near_gpu=False):
                made = function(*args, **kwargs)
            inherited = isinstance(args[0], Tensor) and on_gpu(args[0])
            return _moved(made, inherited if asked is None else asked)
        near_gpu = name not in SUBSCRIPTS and any(map(on_gpu, tensors_in(args)))
        with during(asked=asked, near_gpu=near_gpu):
            return function(*args, **kwargs)


class Kernels(TorchDispatchMode):
    """Holds each operation to CUDA's rules, and puts its results where CUDA would."""

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # Nothing is compiled, and guarding against it is slow.

    def __torch_dispatch__(self, op, _types, args=(), kwargs=None):
        kwargs, asked = dict(kwargs or {}), now.asked
        if now.capture and op.has_kernel_for_dispatch_key(DispatchKey.CompositeImplicitAutograd):
            with self:  # Inference mode hands these over whole, and a wait may be hidden inside.
                return op._op_dk(DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        if is_gpu(kwargs.get("device")):
            kwargs["device"], asked = CPU, True
        inputs = list(tensors_in([*args, *kwargs.values()]))
        known = list(map(storage, inputs))
        hosted = [each for each, memory in zip(inputs, known, strict=True) if not hasattr(memory, "on_gpu")]
        reads_gpu = len(hosted) < len(inputs)
        if reads_gpu and (hosted or now.capture):
            _check(op, args, hosted)
        with during(in_kernel=True), DisableTorchFunction():
            result = op(*args, **kwargs)
        made = [None if storage(each) in known else each for each in tensors_in([result])]
        # C++ sees only the CPU, so what it makes from nothing goes where the call's arguments are.
        writes_gpu = asked if asked is not None else reads_gpu if inputs else now.near_gpu
        if writes_gpu:
            for each in made:
                if each is not None:
                    marked(storage(each))
        if now.capture and (reads_gpu or writes_gpu) and not op.is_view:
            now.capture.record(op, args, kwargs, made)
        return result


def _check(op, args, hosted):
    is_indexing = op.overloadpacket in INDEXING
    # A host tensor without dimensions is taken as a number, unless it is written to.
    hosted = [
        each
        for each in hosted
        if storage(each).device == CPU
        and each.numel()
        and (each.dim() or (each is args[0] and op._schema.is_mutable))
    ]
    if hosted and (op.overloadpacket is aten.copy_ or (is_indexing and on_gpu(args[0]))):
        involve_host(f"{op} copies a host tensor")
    elif hosted:
        raise RuntimeError(f"Expected all tensors to be on the same device, but {op} found cuda:0 and cpu")
    if is_indexing:
        if any(index.dtype == torch.bool for index in tensors_in(args[1])):
            involve_host(f"{op} counts a mask")
    elif READ_BY_HOST.intersection(op.tags):
        involve_host(f"{op} waits for a value")


def _moved(tensor, to_gpu):
    if on_gpu(tensor) == to_gpu:
        return tensor
    involve_host("a copy between host and device")
    with during(asked=to_gpu), DisableTorchFunction():
        return TensorBase.clone(tensor)


def _to(tensor, *args, copy=False, **kwargs):
    if args and isinstance(args[0], Tensor):
        args = (args[0].device, args[0].dtype, *args[1:])
    device, dtype, _, memory_format = torch._C._nn._parse_to(*args, **kwargs)
    if device and device.type == "meta":
        return TensorBase.to(tensor, device, dtype)
    converted = TensorBase.to(tensor, dtype=dtype, copy=copy, memory_format=memory_format)
    return _moved(converted, is_gpu(device)) if device else converted


def _tolist(tensor):
    return TensorBase.tolist(_moved(tensor, False))


def _numpy(tensor, *, force=False):
    if on_gpu(tensor) and not force:
        raise TypeError("can't convert cuda:0 device type tensor to numpy")
    return TensorBase.numpy(_moved(tensor, False), force=force)


def install():
    Tensor.device = property(lambda tensor: GPU if on_gpu(tensor) else storage(tensor).device)
    Tensor.is_cuda, Tensor.is_cpu = property(on_gpu), property(lambda tensor: tensor.device == CPU)
    Tensor.to, Tensor.tolist, Tensor.numpy = _to, _tolist, _numpy
    Tensor.cpu, Tensor.cuda = lambda tensor: _to(tensor, CPU), lambda tensor, *_, **__: _to(tensor, GPU)
    Tensor.pin_memory = lambda tensor, *_: tensor
    torch.serialization.register_package(
        0,
        lambda memory: str(GPU) if hasattr(memory, "on_gpu") else None,
        lambda memory, location: marked(memory) if is_gpu(location) else None,
    )
    run_backward = torch.autograd._engine_run_backward

    def backward(*args, **kwargs):
        with Placement():  # A mode is off during the call that it handles, and this one runs more Python.
            return run_backward(*args, **kwargs)

    torch.autograd._engine_run_backward = backward
