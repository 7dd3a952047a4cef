import importlib.util
import inspect

import pytest
import torch

from disen_dgl._dgl import has_cuda
from disen_dgl.routing import frontend


class OnGpu(str):
    """A backend's name. Routing with it moves the inputs to the GPU, and the result back."""

    moves_graph = False


class WithGraphOnGpu(OnGpu):
    moves_graph = True


NO_TRITON = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")
NO_CUDA_DGL = pytest.mark.skipif(not has_cuda(), reason="needs a CUDA build of DGL")
TRITON = (
    pytest.param(OnGpu("triton"), marks=[pytest.mark.gpu, NO_TRITON], id="triton-gpu")
    if torch.cuda.is_available()
    else pytest.param("triton", marks=NO_TRITON)  # in its interpreter
)
CUDA_GRAPHS = [
    pytest.param(WithGraphOnGpu(name), marks=[pytest.mark.gpu, *marks], id=f"{name}-cuda-graph")
    for name, marks in (("dgl", [NO_CUDA_DGL]), ("triton", [NO_CUDA_DGL, NO_TRITON]))
    if torch.cuda.is_available()
]


def moved(value, device):
    if isinstance(value, dict):
        return {key: moved(each, device) for key, each in value.items()}
    if isinstance(value, tuple):
        return tuple(moved(each, device) for each in value)
    return value.to(device) if torch.is_tensor(value) else value


@pytest.fixture(scope="session", autouse=True)
def moving_to_the_gpu():
    def on_gpu(function):
        def call(*arguments, **keywords):
            bound = inspect.signature(function).bind(*arguments, **keywords)
            bound.apply_defaults()
            graph, *inputs, backend = bound.args
            if not isinstance(backend, OnGpu):
                return function(*bound.args, **bound.kwargs)
            graph = graph.to("cuda") if backend.moves_graph else graph
            inputs, keywords = moved((tuple(inputs), bound.kwargs), "cuda")
            return moved(function(graph, *inputs, str(backend), **keywords), "cpu")

        return call

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frontend, "run", on_gpu(frontend.run))
        patch.setattr(frontend, "gather", on_gpu(frontend.gather))
        yield


@pytest.fixture(scope="session", autouse=True)
def large_tiles_in_the_interpreter():
    """The interpreter's time goes by the number of steps, more than by their size."""
    with pytest.MonkeyPatch.context() as patch:
        if importlib.util.find_spec("triton") and not torch.cuda.is_available():
            from disen_dgl.routing.gpu import launch, plan

            def plan_for(graph, _, device):
                rows = 2**14 if graph.num_edges() > 10_000 else 256
                return plan.plan_for(graph, plan.Tiling(rows, 8, 8 * rows, 8 * rows), device)

            patch.setattr(launch, "plan_for", plan_for)
        yield


@pytest.fixture(params=["dgl", "torch", "numba", TRITON, *CUDA_GRAPHS], scope="session")
def backend(request):
    return request.param


@pytest.fixture(params=[TRITON], scope="session")
def triton(request):
    return request.param
