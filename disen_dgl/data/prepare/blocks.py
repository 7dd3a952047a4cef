"""Works on long arrays block by block, on all cores.

A block's intermediate results stay in the processor's cache, and NumPy and Arrow release the GIL.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_Result = TypeVar("_Result")
_BLOCK = 2**17


def map_blocks(function: Callable[[slice], _Result], count: int) -> list[_Result]:
    """Return the function's result for each block of ``range(count)``, in order."""
    blocks = _blocks(count)
    if len(blocks) < 2:
        return list(map(function, blocks))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(function, blocks))


def looked_up(table: NDArray[Any], places: NDArray[Any]) -> NDArray[Any]:
    """Return ``table[places]``."""
    flat = places.ravel()
    found = np.empty(places.size, table.dtype)
    map_blocks(lambda block: np.copyto(found[block], table.take(flat[block])), len(flat))
    return found.reshape(places.shape)


def kept_in_place(values: NDArray[Any], mask: NDArray[np.bool_]) -> NDArray[Any]:
    """Return ``values[mask]``, which overwrites the values: fresh memory is slow to touch."""
    count = 0
    for block in _blocks(len(values)):
        kept = values[block][mask[block]]
        values[count : count + len(kept)] = kept
        count += len(kept)
    return values[:count]


def _blocks(count: int) -> list[slice]:
    return [slice(start, min(start + _BLOCK, count)) for start in range(0, count, _BLOCK)]
