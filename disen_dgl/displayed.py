"""Lets a result show itself in a notebook."""

import importlib


class Displayed:
    """``report.notebook`` renders it. That is a top layer, and is loaded only on use."""

    def _repr_html_(self) -> str:
        return str(importlib.import_module("disen_dgl.report.notebook").as_html(self))
