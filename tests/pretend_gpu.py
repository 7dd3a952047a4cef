"""A stand-in for a GPU. It is no GPU run: it checks no kernel's arithmetic, stream or NCCL.

All values stay on the CPU. A tensor is "on the GPU" if its storage carries a tag, and is then held
to CUDA's rules: it does not mix with others, nor reach NumPy or DGL, and reading it is a wait.
"""

import contextlib
import traceback
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import torch
import torch._dynamo  # which looks for a GPU when an optimiser first imports it
import triton
from torch.autograd.function import BackwardCFunction
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from disen_dgl.routing import backends, memory
from disen_dgl.routing.gpu import kernels, launch

GPU = torch.device("cuda", 0)
LEAVING_TORCH = {"numpy", "__array__", "__dlpack__"}
MOVING = {"to", "cpu", "cuda", "type_as"}
# These may take tensors of both devices, and leave each where it is.
MIXING = {"copy_", "__set__", "backward", "_has_compatible_shallow_copy_type"}
# The host needs their values, or the size of their result.
READING = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "equal", "allclose"}
READING |= {"nonzero", "masked_select", "unique", "unique_consecutive", "bincount"}
INDEXING = {"__getitem__", "__setitem__"}


def storages(tensor):
    with torch._C.DisableTorchFunction():
        parts = [tensor._values(), tensor._indices()] if tensor.is_sparse else [tensor]
        return [each.untyped_storage() for each in parts]


def tensors_in(*nested):
    return [each for each in tree_leaves(nested) if isinstance(each, torch.Tensor)]


def is_tagged(tensor):
    return hasattr(storages(tensor)[0], "on_pretend_gpu")


def tagged(result):
    for tensor in tensors_in(result):
        for storage in storages(tensor):
            storage.on_pretend_gpu = True
    return result


def device_kind(value):
    """``cpu`` or ``cuda`` if this argument names a device, and otherwise None."""
    if isinstance(value, torch.Tensor):
        return "cuda" if is_tagged(value) else "cpu"
    return torch.device(value).type if isinstance(value, str | torch.device) else None


def on_cpu(value):
    return "cpu" if isinstance(value, str | torch.device) else value


class PretendGpu(TorchFunctionMode):
    """``waits`` lists where the host waited for the device, and ``launches`` the kernels."""

    def __init__(self):
        super().__init__()
        self.waits, self.launches, self.capability = [], [], (9, 0)

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        if name == "__get__":
            return self._attribute(function, args[0])
        if name in MOVING:
            return self._move(function, name, args, kwargs)
        if name == "_parse_to":
            return function(*args, **kwargs)
        if name == "pin_memory":
            assert not is_tagged(args[0]), "only a CPU's tensor can be pinned"
            return args[0]
        tensors, named = tensors_in(args, kwargs), device_kind(kwargs.get("device"))
        if name in MIXING or not (named == "cuda" if named else any(map(is_tagged, tensors))):
            if name == "copy_" and is_tagged(args[0]) != is_tagged(args[1]):
                self._wait()
            return function(*args, **kwargs)
        if named:
            kwargs["device"] = "cpu"
        else:
            self._check(name, tensors, kwargs)
        result = function(*args, **kwargs)
        if name in ("tensor", "as_tensor", "new_tensor"):
            self._wait()
            result = result.clone()
        if "empty" in name and result.is_floating_point():
            result.uniform_(0.01, 0.1)  # for the kernels' stand-ins, which write nothing
        return tagged(result)

    def _check(self, name, tensors, kwargs):
        assert name not in LEAVING_TORCH, "a tensor on the GPU must be moved to the CPU first"
        assert kwargs.get("generator") is None, "a CPU's generator cannot draw on the GPU"
        mixed = any(each.dim() and not is_tagged(each) for each in tensors)
        indexing = name in INDEXING and is_tagged(tensors[0])
        assert indexing or not mixed, f"{name} was given tensors of both devices"
        by_mask = indexing and any(each.dtype == torch.bool for each in tensors[1:])
        unsized = name == "repeat_interleave" and "output_size" not in kwargs
        if mixed or by_mask or unsized or name in READING:
            self._wait()

    def _attribute(self, getter, tensor):
        value, name = getter(tensor), getattr(getter.__self__, "__name__", "")
        if not is_tagged(tensor):
            return value
        return {"device": GPU, "is_cuda": True, "is_cpu": False}.get(name, tagged(value))

    def _move(self, function, name, args, kwargs):
        tensor, *others = args
        source = device_kind(tensor)
        if name in ("cpu", "cuda"):
            target, result = name, tensor
        else:
            target = next(filter(None, map(device_kind, [*others, *kwargs.values()])), source)
            keywords = {key: on_cpu(value) for key, value in kwargs.items()}
            result = function(tensor, *map(on_cpu, others), **keywords)
        if target != source:
            result = result.clone()
            if not (kwargs.get("non_blocking") and target == "cuda"):
                self._wait()
        return tagged(result) if target == "cuda" else result

    def _wait(self):
        for frame, line in traceback.walk_stack(None):
            path = Path(frame.f_code.co_filename)
            if path.is_relative_to(Path(memory.__file__).parents[1]):
                self.waits.append(f"{path.name}:{line}")
                return

    def kernel(self, name):
        def run(*args, **kwargs):
            assert all(map(is_tagged, tensors_in(args, kwargs))), f"{name} got a CPU's tensor"
            self.launches.append(name)

        return defaultdict(lambda: run)  # by grid


def cuda_functions(gpu):
    stream = SimpleNamespace(wait_stream=lambda _: None)
    answers = {
        **dict.fromkeys(["current_device", "memory_reserved", "memory_allocated"], 0),
        **dict.fromkeys(["set_device", "set_rng_state", "is_current_stream_capturing"]),
        **dict.fromkeys(["device", "stream"], contextlib.nullcontext()),
        **dict.fromkeys(["current_stream", "Stream"], stream),
        "is_available": True,
        "device_count": 1,
        "get_device_name": "a pretend GPU",
        "get_device_properties": SimpleNamespace(multi_processor_count=4),
        "mem_get_info": (2**34, 2**34),
        "get_rng_state": torch.get_rng_state(),
    }
    functions = {name: lambda *_, answer=answer, **__: answer for name, answer in answers.items()}
    return {**functions, "get_device_capability": lambda _: gpu.capability}


@contextlib.contextmanager
def pretending(monkeypatch):
    gpu, run_backward, export = PretendGpu(), BackwardCFunction.apply, torch.utils.dlpack.to_dlpack

    def backward(ctx, *grads):  # autograd leaves the mode, and tags no gradient
        if any(map(is_tagged, tensors_in(ctx.saved_tensors))):
            grads = [tagged(each.clone()) for each in grads]
        with gpu:
            return run_backward(ctx, *grads)

    def to_dgl(tensor):
        assert not is_tagged(tensor), "a tensor on the GPU reached DGL's CPU-only wheel"
        return export(tensor)

    for name, function in cuda_functions(gpu).items():
        monkeypatch.setattr(torch.cuda, name, function)
    monkeypatch.setattr(torch.cuda, "default_generators", (torch.Generator(),))
    for name, value in vars(kernels).items():
        if isinstance(value, triton.KernelInterface) and not name.startswith("_"):
            monkeypatch.setattr(kernels, name, gpu.kernel(name))
    monkeypatch.setattr(torch.Tensor, "record_stream", lambda *_: None)
    monkeypatch.setattr(launch, "INTERPRETED", False)
    monkeypatch.setattr(BackwardCFunction, "apply", backward)
    monkeypatch.setattr(torch.utils.dlpack, "to_dlpack", to_dgl)
    backends._triton_problem.cache_clear()
    try:
        with gpu:
            yield gpu
    finally:
        backends._triton_problem.cache_clear()
        memory._copy_stream.cache_clear()
