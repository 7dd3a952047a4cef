"""The ``ogb`` package's metadata and evaluator, without its version check over the network."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from torch import Tensor

NAMES = ("ogbn-products", "ogbn-arxiv", "ogbn-mag")


def download_url(name: str) -> str:
    package = importlib.util.find_spec("ogb")
    if package is None or package.origin is None:
        raise ImportError("No module named 'ogb'")
    table = pd.read_csv(Path(package.origin).parent / "nodeproppred/master.csv", index_col=0)
    return str(table[name]["url"])


def accuracy(name: str, logits: Tensor, labels: Tensor) -> float:
    columns = {"y_true": labels[:, None], "y_pred": logits.argmax(1, keepdim=True)}
    return float(node_prediction().Evaluator(name).eval(columns)["acc"])


@functools.cache
def node_prediction() -> ModuleType:
    """Import ``ogb.nodeproppred``, hiding ``outdated`` so that it skips its version check."""
    present = sys.modules.get("outdated")
    sys.modules["outdated"] = None  # type: ignore[assignment]
    try:
        return importlib.import_module("ogb.nodeproppred")
    finally:
        del sys.modules["outdated"]
        if present:
            sys.modules["outdated"] = present
