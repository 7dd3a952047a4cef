import importlib.util

import pytest
import torch

from disen_dgl._dgl import has_cuda
from disen_dgl.routing import frontend


class OnCard(str):
    """A backend's name. Routing with it moves the inputs to the GPU, and the result back."""

    moves_graph = False


class WithGraphOnCard(OnCard):
    moves_graph = True


NO_TRITON = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")
NO_CUDA_DGL = pytest.mark.skipif(not has_cuda(), reason="needs a CUDA build of DGL")
TRITON = (
    pytest.param(OnCard("triton"), marks=[pytest.mark.gpu, NO_TRITON], id="triton-card")
    if torch.cuda.is_available()
    else pytest.param("triton", marks=NO_TRITON)  # in its interpreter
)
CUDA_GRAPHS = [
    pytest.param(WithGraphOnCard(name), marks=[pytest.mark.gpu, *marks], id=f"{name}-cuda-graph")
    for name, marks in (("dgl", [NO_CUDA_DGL]), ("triton", [NO_CUDA_DGL, NO_TRITON]))
    if torch.cuda.is_available()
]


def moved(value, device):
    if isinstance(value, dict):
        return {key: moved(each, device) for key, each in value.items()}
    if isinstance(value, tuple):
        return tuple(moved(each, device) for each in value)
    return None if value is None else value.to(device)


@pytest.fixture(scope="session", autouse=True)
def moving_to_the_card():
    run = frontend.run

    def run_on_card(graph, z, spec, weight, backend):
        if not isinstance(backend, OnCard):
            return run(graph, z, spec, weight, backend)
        graph = graph.to("cuda") if backend.moves_graph else graph
        return moved(run(graph, moved(z, "cuda"), spec, moved(weight, "cuda"), str(backend)), "cpu")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frontend, "run", run_on_card)
        yield


@pytest.fixture(params=["dgl", "numba", TRITON, *CUDA_GRAPHS], scope="session")
def backend(request):
    return request.param


@pytest.fixture(params=[TRITON], scope="session")
def triton(request):
    return request.param
