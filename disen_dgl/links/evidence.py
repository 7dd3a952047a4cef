"""Says in words what speaks for a link, so that a person can check it in the graph."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from disen_dgl.links.link_set import Array, LinkSet, Pairs
from disen_dgl.links.paths import Paths, paths_between

UNEXPLAINED = "unexplained"
_NAMED = 3  # neighbours or features in one row


class Reasons(NamedTuple):
    """The reasons' names, and two functions from pairs of nodes to arrays of (pairs, names).

    Attributes:
        of: Gives the probabilities.
        given: Says which reasons the user's own cells or examples show, if any can.
    """

    names: tuple[str, ...]
    of: Callable[[Pairs], Array]
    given: Callable[[Pairs], Array] | None = None


def numbered_names(count: int) -> tuple[str, ...]:
    return tuple(f"factor {each}" for each in range(count))


@dataclass(frozen=True, eq=False)
class EvidenceWriter:
    """Writes the evidence for pairs of one graph's nodes. Texts are Arrow arrays, for speed.

    Attributes:
        features: The nodes' own, scaled so that a rare one that two nodes share counts most.
    """

    links: LinkSet
    reasons: Reasons
    node_names: Any
    features: Any
    feature_names: Any

    def write(self, pairs: Pairs) -> tuple[Any, Any]:
        """Return each pair's reason, and the strongest kind of evidence that it has."""
        paths = paths_between(self.links, pairs)
        codes = self.reasons.of(pairs).argmax(1)
        back = self.links.has(pairs[::-1]) & self.links.directed
        near = paths.common > 0
        joined = (paths.longer[:, 0] > 0) & ~back
        rows = [np.flatnonzero(each) for each in (near, ~near & joined, ~near & ~joined)]
        texts = [
            self._common_neighbours(pairs, paths, codes).take(rows[0]),
            self._longer_paths(paths.longer[rows[1], 0], paths.inner[:, rows[1]]),
            self._without_paths(pairs[:, rows[2]]),
        ]
        evidence = pa.concat_arrays(texts).take(np.concatenate(rows).argsort())
        evidence = _joined(pc.if_else(back, "the reverse link exists; ", ""), evidence)
        return as_arrow(self.reasons.names).take(codes), evidence

    def _common_neighbours(self, pairs: Pairs, paths: Paths, codes: Array) -> Any:
        """A common neighbour counts for the likeliest factor of its two links together.

        Unless the user gave both their reasons, that is inferred, and is marked so.
        """
        count = len(codes)
        owners = np.repeat(np.arange(count), paths.common)
        middle = self.links.neighbours.indices[paths.sides[0]].astype(np.int64)
        sides = [np.stack([ends[owners], middle]) for ends in pairs]
        both = np.multiply(*map(self.reasons.of, sides))
        agrees = both.argmax(1) == codes[owners]
        through = np.bincount(owners[agrees], minlength=count)
        cells = (agrees, codes[owners[agrees]])
        sure = np.bincount(owners[agrees], both[cells], count) / through.clip(1)
        inferred = np.ones(count, bool)
        if self.reasons.given:
            shown = np.logical_and(*map(self.reasons.given, sides))[cells]
            inferred = np.bincount(owners[agrees][shown], minlength=count) < through
        percent = _joined(" (inferred, ", np.rint(100 * sure).clip(max=99).astype(int), "% sure)")
        reasons = _joined(
            as_arrow(self.reasons.names).take(codes), pc.if_else(inferred, percent, "")
        )
        return neighbours_in_words(
            reasons, owners, middle, agrees, self.node_names, self.links.degrees
        )

    def _longer_paths(self, counts: Array, inner: Array) -> Any:
        first, second = (self.node_names.take(each) for each in inner)
        via = pc.if_else(counts > 1, ", such as via ", ", via ")
        start = _counted(counts.astype(np.int64), "path")
        return _joined(start, " of three links", via, first, " and ", second)

    def _without_paths(self, pairs: Pairs) -> Any:
        first, second = (sparse.csr_array(self.features[ends]) for ends in pairs)
        shared = sparse.coo_array(first.multiply(second))
        rows, columns, sizes = (
            each[shared.data > 0] for each in (shared.row, shared.col, shared.data)
        )
        names = _first_names(self.feature_names, rows, columns, -sizes, pairs.shape[1])
        target = self.node_names.take(pairs[1])
        degree = _joined(target, " has ", _counted(self.links.degrees[pairs[1]], "neighbour"))
        found = pc.if_else(pc.equal(names, ""), degree, _joined("alike in ", names))
        return _joined("no neighbour in common; ", found)


def neighbours_in_words(
    reasons: Any, owners: Array, neighbours: Array, agrees: Array, names: Any, degrees: Array
) -> Any:
    """Return a text for each pair, such as "3 neighbours in common, 2 through dorm: ann, bo".

    Args:
        reasons: Each pair's, in words.
        owners, neighbours, agrees: For each common neighbour: its pair, its place in ``names`` and
            ``degrees``, and whether both its links have the pair's reason.
    """
    common = np.bincount(owners, minlength=len(reasons))
    through = np.bincount(owners[agrees], minlength=len(reasons))
    listed = agrees | (through == 0)[owners]
    # A neighbour with few links says the most.
    shown = neighbours[listed]
    first = _first_names(names, owners[listed], shown, degrees[shown], len(reasons))
    reason = _joined(" through ", reasons)
    part = pc.if_else(through == common, reason, _joined(", ", through, reason))
    start = _joined(_counted(common, "neighbour"), " in common")
    return _joined(start, pc.if_else(through > 0, part, ""), ": ", first)


def as_arrow(texts: Any) -> Any:
    return pa.array(np.asarray(texts, object), pa.string())


def _first_names(names: Any, owners: Array, items: Array, ranks: Array, count: int) -> Any:
    """Return, for each of ``count`` owners, a list of its first few items in words."""
    order = np.lexsort((items, ranks, owners))
    sizes = np.bincount(owners, minlength=count)
    shown = order[np.arange(len(order)) - (sizes.cumsum() - sizes).repeat(sizes) < _NAMED]
    starts = np.append(0, sizes.clip(max=_NAMED).cumsum()).astype(np.int32)
    lists = pa.ListArray.from_arrays(starts, names.take(items[shown]))
    return _joined(pc.binary_join(lists, ", "), pc.if_else(sizes > _NAMED, ", ...", ""))


def _counted(counts: Array, noun: str) -> Any:
    return _joined(counts, pc.if_else(counts == 1, f" {noun}", f" {noun}s"))


def _joined(*parts: Any) -> Any:
    """Join texts, and arrays of texts or numbers, row by row."""
    texts = (each if isinstance(each, str) else pc.cast(each, pa.string()) for each in parts)
    return pc.binary_join_element_wise(*texts, "")
