"""Finds the labels that a model is shown when it predicts, and keeps each node from its own."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from disen_dgl.data.container import node_keys
from disen_dgl.data.partitions import Data
from disen_dgl.data.prepare.ids import id_hashes
from disen_dgl.models.saving import Description
from disen_dgl.training.batching.known_labels import FOLDS, KnownLabels, shows_labels
from disen_dgl.training.tasks.node_task import NodeTask


def labels_to_show(
    description: Description, data: Data, allowed: Tensor | None = None
) -> KnownLabels | None:
    """Return all of a graph's labels, or those of the nodes ``allowed``, if the model takes any."""
    if not (shows_labels(description.settings) and issubclass(description.task, NodeTask)):
        return None
    nodes, values = description.task.known_values(data, description.target)
    kept = slice(None) if allowed is None else torch.isin(nodes, allowed)
    return KnownLabels.of(len(data.ids), nodes[kept], values[kept])


def passes(
    known: KnownLabels | None, data: Data, nodes: Tensor
) -> Iterator[tuple[Tensor, KnownLabels | None]]:
    """Yield parts of some nodes, as places among them, each with the labels that it may see.

    Those without a label see all. The others go by folds, which their ids alone decide, so that no
    answer depends on which other nodes were asked for.
    """
    labelled = known.has(nodes) if known else torch.zeros(len(nodes), dtype=torch.bool)
    if not labelled.all() or not len(nodes):
        yield (~labelled).nonzero()[:, 0], known
    if known and labelled.any():
        folds = torch.from_numpy((id_hashes(node_keys(data)) % FOLDS).astype(np.int64))
        for fold in folds[nodes[labelled]].unique().tolist():
            own = labelled & (folds[nodes] == fold)
            yield own.nonzero()[:, 0], known.without((folds == fold).nonzero()[:, 0])


def labels_note(known: KnownLabels | None) -> list[str]:
    if known is None:
        return []
    if count := len(known.values):
        return [f"{count:,} known label(s) are used as inputs. No node sees its own."]
    return ["Warning: the model learned to use neighbours' labels, and this graph has none."]
