"""DisenGCN on DGL: node classification by neighbourhood routing."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from disen_dgl import _dgl  # noqa: F401  (arms the workarounds for a later `import dgl`)
from disen_dgl._version import __version__ as __version__
from disen_dgl.errors import InputError

# torch's threads spin for milliseconds when they wait for each other. Beside other jobs that uses
# up their turn, and training takes many times as long. OpenMP reads this once, as torch loads.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")

if TYPE_CHECKING:
    from disen_dgl import factors, spectral
    from disen_dgl.data.datasets.stand_in import write_stand_in
    from disen_dgl.data.loading import load
    from disen_dgl.data.partitions import partition
    from disen_dgl.data.summary import summarize
    from disen_dgl.factors.spectra import model_spectrum
    from disen_dgl.fitting.audit import audit
    from disen_dgl.fitting.estimators import GraphClassifier, GraphRegressor
    from disen_dgl.fitting.fit import fit
    from disen_dgl.fitting.registry import load_model
    from disen_dgl.nn.conv import DisenConv
    from disen_dgl.nn.diffusion import DiffusionGCN
    from disen_dgl.nn.disengcn import DisenGCN
    from disen_dgl.nn.hetero import HeteroDisenConv
    from disen_dgl.report.explanation_page import explanation_page
    from disen_dgl.report.model_page import model_page
    from disen_dgl.report.spectrum_page import spectrum_page
    from disen_dgl.routing.frontend import route
    from disen_dgl.selection.comparison import compare
    from disen_dgl.selection.search import tune

__all__ = [
    "DiffusionGCN",
    "DisenConv",
    "DisenGCN",
    "GraphClassifier",
    "GraphRegressor",
    "HeteroDisenConv",
    "InputError",
    "audit",
    "compare",
    "explanation_page",
    "factors",
    "fit",
    "load",
    "load_model",
    "model_page",
    "model_spectrum",
    "partition",
    "route",
    "spectral",
    "spectrum_page",
    "summarize",
    "tune",
    "write_stand_in",
]

# Loaded on first use, so that `disen --help` and `disen doctor` do not depend on torch.
_HOMES = {
    "DiffusionGCN": "nn.diffusion",
    "DisenConv": "nn.conv",
    "DisenGCN": "nn.disengcn",
    "GraphClassifier": "fitting.estimators",
    "GraphRegressor": "fitting.estimators",
    "HeteroDisenConv": "nn.hetero",
    "audit": "fitting.audit",
    "compare": "selection.comparison",
    "explanation_page": "report.explanation_page",
    "fit": "fitting.fit",
    "load": "data.loading",
    "load_model": "fitting.registry",
    "model_page": "report.model_page",
    "model_spectrum": "factors.spectra",
    "partition": "data.partitions",
    "route": "routing.frontend",
    "spectrum_page": "report.spectrum_page",
    "summarize": "data.summary",
    "tune": "selection.search",
    "write_stand_in": "data.datasets.stand_in",
}


def __getattr__(name: str) -> Any:
    if name in ("factors", "spectral"):
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
