"""Node ids, which are text."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from disen_dgl.data.table import as_text, listed
from disen_dgl.errors import InputError


def numbered_ids(count: int, first: int = 0) -> pd.Index:
    return pd.Index(as_text(np.arange(first, first + count)))


def checked_ids(values: Any, origin: str) -> pd.Index:
    ids = pd.Index(as_text(values))
    if ids.has_duplicates:
        raise InputError(f"{origin} has two nodes with the id {ids[ids.duplicated()][0]!r}.")
    if (ids == "").any():
        raise InputError(f"{origin}: the id of node {np.argmax(ids == '') + 1} is blank.")
    return ids


def id_order(ids: pd.Index) -> NDArray[Any]:
    """Sorted, so that the order of rows changes no result: as numbers, if all are digits."""
    text = pa.array(ids)
    digits = pc.all(pc.ascii_is_decimal(text)).as_py()
    keys = {"length": pc.binary_length(text), "text": text} if digits else {"text": text}
    order = pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys])
    return np.asarray(order, np.int64)


def look_alikes(ids: pd.Index) -> list[str]:
    """A warning about ids that differ only invisibly, or by the ``.0`` of a spreadsheet."""
    text = pa.array(ids)
    if pc.all(pc.string_is_ascii(text)).as_py() and not ids.str.endswith(".0").any():
        return []
    alike = ids[ids.str.normalize("NFKC").str.removesuffix(".0").duplicated(keep=False)]
    note = f"Warning: some ids look alike, but are different nodes: {listed(alike)}."
    return [note] * bool(len(alike))
