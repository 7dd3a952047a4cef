"""DisenGCN on DGL: node classification by neighbourhood routing."""

import importlib
from typing import TYPE_CHECKING, Any

from disen_dgl import _dgl  # noqa: F401  (arms the workarounds for a later `import dgl`)
from disen_dgl.errors import InputError

if TYPE_CHECKING:
    from disen_dgl.data.loading import load
    from disen_dgl.nn.conv import DisenConv
    from disen_dgl.nn.disengcn import DisenGCN
    from disen_dgl.routing.frontend import route
    from disen_dgl.training.fitting import fit

__version__ = "0.1.0"
__all__ = ["DisenConv", "DisenGCN", "InputError", "fit", "load", "route"]

# Loaded on first use, so that `disen --help` and `disen doctor` do not depend on torch.
_HOMES = {
    "DisenConv": "nn.conv",
    "DisenGCN": "nn.disengcn",
    "fit": "training.fitting",
    "load": "data.loading",
    "route": "routing.frontend",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
