"""Batches of sampled neighbourhoods.

Each is drawn from its run's seed, its epoch and its number alone. Neither workers nor a
resumed run can therefore change it.
"""

import functools
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from disen_dgl._dgl import has_cuda, require_dgl
from disen_dgl.io.progress import with_progress
from disen_dgl.nn.network import Network
from disen_dgl.nn.normalization import measuring_statistics
from disen_dgl.training.batching.batches import Batch, BatchSource
from disen_dgl.training.batching.graph_access import GraphAccess, Hop
from disen_dgl.training.batching.known_labels import Hiding, KnownLabels, kept_labels
from disen_dgl.training.batching.layer_by_layer import infer
from disen_dgl.training.devices import CPU


@dataclass(frozen=True, eq=False)
class SampledBatches(BatchSource):
    """A source of batches of the training ``nodes``, which have the ``targets``."""

    access: GraphAccess
    nodes: Tensor
    targets: Tensor
    workers: int = 0
    hiding: Hiding = field(default_factory=Hiding)

    def batches(self, seed: int, epoch: int) -> Iterator[Batch]:
        if self.access.traits.uses_edges:  # here, so that no worker need import it
            require_dgl("Sampling, which --fanout full turns off,")
        group = self.access.group
        folds, steps = zip(*self._steps(seed, epoch), strict=True)
        owned = [step[self.access.owners(self.nodes[step]) == group.rank] for step in steps]
        shares = [group.size * len(own) / len(step) for own, step in zip(owned, steps, strict=True)]
        # A process without nodes must still take the step: it takes one, with no weight.
        parts = [own if len(own) else step[:1] for own, step in zip(owned, steps, strict=True)]
        seeds = [self._with_others(self.nodes[p], [seed, epoch, n]) for n, p in enumerate(parts)]
        draws = _Draws(self.access, seeds, [seed, epoch])
        on_gpu = self.access.device != CPU and has_cuda()  # a forked process cannot use CUDA
        loader = DataLoader(
            draws,
            batch_size=None,
            num_workers=0 if on_gpu else min(self.workers, len(parts)),
            generator=torch.Generator(),  # or it would take numbers from dropout's stream
        )
        with _holding_ctrl_c():
            drawn = enumerate(loader)
        for number, hops in with_progress(drawn, f"Epoch {epoch}, batch", len(parts)):
            part, known = parts[number], self._known
            if known:
                kept = kept_labels(len(self.nodes), [seed, epoch, number]).index_fill_(
                    0, part, False
                )
                known = known.without(self.nodes[~kept])
            with self.access.showing(known):
                batch = self._batch(part, folds[number], seeds[number], hops, shares[number])
            yield batch

    def _steps(self, seed: int, epoch: int) -> list[tuple[int, Tensor]]:
        """Return each step's fold, and its places among the nodes. The folds take turns."""
        random, access = np.random.default_rng([seed, epoch]), self.access
        size = access.settings.batch_size * access.group.size
        steps = [
            (turn, number, step)
            for number, fold in enumerate(self.hiding.folds(len(self.nodes), [seed, epoch]))
            for turn, step in enumerate(fold[random.permutation(len(fold))].split(size))
        ]
        return [step[1:] for step in sorted(steps, key=lambda step: step[:2])]

    @functools.cached_property
    def _known(self) -> KnownLabels | None:
        labels = self.hiding.labels
        return None if labels is None else KnownLabels.of(self.access.num_nodes, self.nodes, labels)

    def _with_others(self, nodes: Tensor, key: list[int]) -> Tensor:
        """Return the nodes and, for the consistency loss, a batch's size of random others."""
        access = self.access
        if not access.settings.consistency:
            return nodes
        random = np.random.default_rng([*key, access.group.rank, 1])
        count = min(access.settings.batch_size, access.num_nodes)
        others = torch.from_numpy(random.choice(access.num_nodes, count, replace=False))
        return torch.cat([nodes, others[~torch.isin(others, nodes)]])

    def _batch(
        self, part: Tensor, fold: int, nodes: Tensor, hops: list[Hop], share: float
    ) -> Batch:
        access, targets = self.access, self.targets[part]
        blocks = list(map(access.block, hops, access.settings.fanout))
        features = access.rows(access.features, hops[0].nodes if hops else nodes)
        return Batch(
            graph=[block for block, _ in blocks],
            features=self.hiding.features(features, fold),
            edge_weight=[weight for _, weight in blocks],
            rows=slice(len(part)),
            targets=targets.to(access.device),
            share=share,
        )

    def validation_outputs(self, network: Network, nodes: Tensor) -> Tensor:
        with measuring_statistics(network) as needed:
            if needed:  # always on the same batch, which no epoch of training has
                next(replace(self, workers=0).batches(0, 0)).all_outputs(network)
                self.access.group.copy_from_first(network.buffers())
        return self.outputs(network, nodes)

    def outputs(self, network: Network, nodes: Tensor) -> Tensor:
        mine = self.access.owners(nodes) == self.access.group.rank
        with self.access.showing(self._known):
            own = infer(self.access, network.computation(), nodes[mine])
        return self.access.group.merged(own, mine)


@contextmanager
def _holding_ctrl_c() -> Iterator[None]:
    """Delay Ctrl-C until the block ends, so that no worker dies half started."""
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
    """Each batch's sampled edges. Workers send no features, which are many times larger."""

    def __init__(self, access: GraphAccess, parts: list[Tensor], key: list[int]) -> None:
        self._access, self._parts, self._key = access, parts, key

    def __len__(self) -> int:
        return len(self._parts)

    def __getitem__(self, number: int) -> list[Hop]:
        settings, nodes, hops = self._access.settings, self._parts[number], []
        fanouts = settings.fanout if self._access.traits.uses_edges else ()
        seeds = np.random.default_rng([*self._key, number + 1, self._access.group.rank]).integers(
            2**31, size=len(fanouts)
        )
        for fanout, seed in zip(reversed(fanouts), seeds.tolist(), strict=True):
            hops.append(self._access.hop(nodes, fanout, seed))
            nodes = hops[-1].nodes
        return hops[::-1]
