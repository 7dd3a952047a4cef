"""What training sees: in each epoch some links are hidden, and the others must betray them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from disen_dgl.io.progress import with_progress
from disen_dgl.links import negatives
from disen_dgl.links.link_set import Array
from disen_dgl.links.networks import NodeInputs, PairInputs
from disen_dgl.links.visible import Scale, VisibleGraph

PAIRS_PER_BATCH = 1024
_MOST_LINKS = 15_000  # in an epoch


class LinkBatch(NamedTuple):
    nodes: NodeInputs
    pairs: PairInputs
    is_link: Tensor


class _Hiding(NamedTuple):
    key: list[int]
    hidden: Array  # the links' keys
    rest: VisibleGraph


@dataclass(eq=False)
class Epochs:
    """Batches from the training links. In a large graph, one hiding lasts for several epochs."""

    training: VisibleGraph
    _last: _Hiding | None = None

    @property
    def steps(self) -> int:
        """About how many batches an epoch has."""
        return -(-min(self._hidden, _MOST_LINKS) * (1 + sum(negatives.DRAWS)) // PAIRS_PER_BATCH)

    def batches(self, seed: list[int], epoch: int) -> Iterator[LinkBatch]:
        """Yield an epoch's hidden links, among negative samples. Epochs count from 0."""
        count = min(self._hidden, _MOST_LINKS)
        known = self.training.links
        hiding, turn = divmod(epoch, self._hidden // count)
        _, hidden, graph = self._hiding([*seed, hiding, 1])
        random = np.random.default_rng([*seed, epoch, 2])
        links = known.pairs_of(hidden[turn * count :][:count])
        if not known.directed:
            links = np.where(random.random(count) < 0.5, links, links[::-1])
        drawn = negatives.for_training(graph.links, known, graph.allowed, count, random)
        pairs = np.hstack([links, drawn])
        # The pairs of one node share the search for paths, so they share a batch.
        by_node = random.permutation(known.nodes)[pairs[0]].argsort(kind="stable")
        batches = np.array_split(by_node, -(-len(by_node) // PAIRS_PER_BATCH))
        for rows in with_progress(batches, f"Epoch {epoch + 1}, batch"):
            yield LinkBatch(
                graph.nodes, graph.inputs(pairs[:, rows]), torch.from_numpy(rows < count)
            )

    def scale(self) -> Scale:
        """Return that of the graphs which are left when an epoch's links are hidden."""
        return self._hiding([0]).rest.scale

    @property
    def _hidden(self) -> int:
        return max(round(negatives.HIDDEN_SHARE * len(self.training.links)), 1)

    def _hiding(self, key: list[int]) -> _Hiding:
        if self._last is None or self._last.key != key:
            links = self.training.links
            chosen = np.random.default_rng(key).permutation(len(links))[: self._hidden]
            rest = links.where(np.bincount(chosen, minlength=len(links)) == 0)
            graph = replace(self.training, links=rest, reference=None)
            self._last = _Hiding(key, links.keys[chosen], graph)
        return self._last
