"""Batches of sampled neighbourhoods.

Each is drawn from its run's seed, its epoch and its number alone. Neither workers nor a
resumed run can therefore change it.
"""

import logging
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from disen_dgl._dgl import has_cuda
from disen_dgl.nn.registry import Network
from disen_dgl.training.batching.batches import Batch
from disen_dgl.training.batching.graph_access import Hop, Store
from disen_dgl.training.batching.layer_by_layer import infer
from disen_dgl.training.devices import CPU

_SECONDS_A_LINE = 30
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Sampled:
    """A feed of the training ``nodes``, which have the ``labels``."""

    store: Store
    nodes: Tensor
    labels: Tensor
    workers: int = 0

    def batches(self, seed: int, epoch: int) -> Iterator[Batch]:
        team, order = (
            self.store.team,
            np.random.default_rng([seed, epoch]).permutation(len(self.nodes)),
        )
        wholes = torch.from_numpy(order).split(self.store.settings.batch_size * team.size)
        owned = [whole[self.store.owners(self.nodes[whole]) == team.rank] for whole in wholes]
        shares = [
            team.size * len(own) / len(whole) for own, whole in zip(owned, wholes, strict=True)
        ]
        # A process without nodes must still take the step: it takes one, with no weight.
        parts = [own if len(own) else whole[:1] for own, whole in zip(owned, wholes, strict=True)]
        seeds = [self._with_others(self.nodes[p], [seed, epoch, n]) for n, p in enumerate(parts)]
        draws = _Draws(self.store, seeds, [seed, epoch])
        by_card = self.store.device != CPU and has_cuda()  # a forked process cannot use CUDA
        loader = DataLoader(
            draws,
            batch_size=None,
            num_workers=0 if by_card else min(self.workers, len(parts)),
            generator=torch.Generator(),  # or it would take numbers from dropout's stream
        )
        with _holding_ctrl_c():
            drawn = enumerate(loader)
        said = time.monotonic()
        for number, hops in drawn:
            yield self._batch(parts[number], seeds[number], hops, shares[number])
            if time.monotonic() - said > _SECONDS_A_LINE:
                _log.info("Epoch %d: %d of %d batches.", epoch, number + 1, len(parts))
                said = time.monotonic()

    def _with_others(self, nodes: Tensor, key: list[int]) -> Tensor:
        """The consistency loss learns from any nodes, so a batch's size of them follow."""
        store = self.store
        if not store.settings.consistency:
            return nodes
        random = np.random.default_rng([*key, store.team.rank, 1])
        count = min(store.settings.batch_size, store.num_nodes)
        others = torch.from_numpy(random.choice(store.num_nodes, count, replace=False))
        return torch.cat([nodes, others[~torch.isin(others, nodes)]])

    def _batch(self, part: Tensor, nodes: Tensor, hops: list[Hop], share: float) -> Batch:
        store, labels = self.store, self.labels[part]
        blocks = [store.block(*each) for each in zip(hops, store.settings.fanout, strict=False)]
        return Batch(
            graph=[block for block, _ in blocks],
            features=store.rows(store.features, hops[0].nodes if hops else nodes),
            edge_weight=[weight for _, weight in blocks],
            rows=slice(len(part)),
            labels=labels.to(store.device),
            share=share,
        )

    def logits(self, model: Network, nodes: Tensor) -> Tensor:
        mine = self.store.owners(nodes) == self.store.team.rank
        return self.store.team.joined(infer(self.store, model._steps(), nodes[mine]), mine)


@contextmanager
def _holding_ctrl_c() -> Iterator[None]:
    """Until the end. Workers that start meanwhile never get it, so none dies half started."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    pressed: list[int] = []
    before = signal.signal(signal.SIGINT, lambda number, _: pressed.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
        if pressed:
            signal.raise_signal(signal.SIGINT)


class _Draws(Dataset[list[Hop]]):
    """Workers send the edges alone: the features are many times larger."""

    def __init__(self, store: Store, parts: list[Tensor], key: list[int]) -> None:
        self._store, self._parts, self._key = store, parts, key

    def __len__(self) -> int:
        return len(self._parts)

    def __getitem__(self, number: int) -> list[Hop]:
        settings, nodes, hops = self._store.settings, self._parts[number], []
        fanouts = () if settings.model == "mlp" else settings.fanout
        seeds = np.random.default_rng([*self._key, number + 1, self._store.team.rank]).integers(
            2**31, size=len(fanouts)
        )
        for fanout, seed in zip(reversed(fanouts), seeds.tolist(), strict=True):
            hops.append(self._store.hop(nodes, fanout, seed))
            nodes = hops[-1].nodes
        return hops[::-1]
