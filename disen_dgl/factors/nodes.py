"""Nodes as users name them: by id, by name, or nearly so."""

import difflib
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data.container import GraphData
from disen_dgl.data.node_columns import display_names
from disen_dgl.data.tables.table import TEXT, cell_text, listed
from disen_dgl.errors import InputError

_SUGGESTED, _COMPARED, _LETTER_PAIRS = 3, 2000, 16
_LONGEST_COMPARED = 100


def node_names(data: GraphData, nodes: NDArray[Any]) -> list[str]:
    """Return some nodes' names, or their ids if they have none, with their types if any."""
    names = display_names(data)
    return list(_with_types(data, (data.ids if names is None else names)[nodes], nodes))


def find_node(data: GraphData, wanted: Any) -> int:
    """Return the number of the one node with this id or name, in this case or else in any."""
    text, everyone = cell_text(wanted), np.arange(len(data.ids))
    if len(found := np.flatnonzero(data.ids == text)) == 1:  # before any names are read
        return int(found[0])
    spellings = [each for each in (data.ids, display_names(data)) if each is not None]
    spellings += [_with_types(data, each, everyone) for each in spellings if data.types]
    for fold in (lambda each: each, lambda each: each.str.lower()):
        for each in spellings:
            found = np.flatnonzero(fold(each) == fold(pd.Index([text], TEXT))[0])
            if len(found) == 1:
                return int(found[0])
            if len(found):
                choices = listed(_with_types(data, data.ids[found], found))
                raise InputError(
                    f"{listed([text])} fits {len(found):,} nodes. Give one of {choices}."
                )
    near = sorted((each for names in spellings[:2] for each in _near(text, names)), reverse=True)
    suggested = list(dict.fromkeys(name for _, name in near))[:_SUGGESTED]
    advice = (
        f"Did you mean {listed(suggested)}?"
        if near
        else f"Its ids are like {listed(data.ids[:3])}."
    )
    raise InputError(f"{data.name} has no node {listed([text])}. {advice}")


def _with_types(data: GraphData, names: pd.Index, nodes: NDArray[Any]) -> pd.Index:
    return names + " (" + data.types.names_of(nodes) + ")" if data.types else names


def _near(text: str, names: pd.Index) -> list[tuple[float, str]]:
    """Return names like the text, with how alike. Pairs of letters narrow down millions quickly."""
    text = text.lower()[:_LONGEST_COMPARED]
    lowered = names.astype(TEXT).str.lower()
    lengths = np.asarray(lowered.str.len(), float)
    merits = -abs(lengths - len(text)) / _LONGEST_COMPARED
    for start in range(min(max(len(text) - 1, 1), _LETTER_PAIRS)):
        pair = text[-start - 2 :][:2]  # from the end, since ids often begin alike
        merits += np.asarray(lowered.str.contains(pair, regex=False), bool)
    found = []
    for name in names[np.argsort(-merits, kind="stable")[:_COMPARED]]:
        likeness = difflib.SequenceMatcher(None, text, name.lower()[:_LONGEST_COMPARED]).ratio()
        found.append((likeness + (len(text) > 2 and text in name.lower()) / 2, name))
    return [each for each in found if each[0] >= 0.6]
