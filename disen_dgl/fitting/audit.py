"""``audit``: the labels that the rest of the data speaks against."""

import logging
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from disen_dgl.data.container import GraphData
from disen_dgl.data.loading import log_notes
from disen_dgl.data.missing_labels import no_labels_error
from disen_dgl.data.prepare import folds as folding
from disen_dgl.data.prepare.labels import labelled
from disen_dgl.errors import InputError, check_counts
from disen_dgl.fitting.fit import carry_out
from disen_dgl.fitting.planning import resolve
from disen_dgl.models.reading import by_id
from disen_dgl.nodes.classification import Classification
from disen_dgl.nodes.model import NodeModel
from disen_dgl.nodes.why.explainer import NO_SIGNAL, beats_chance
from disen_dgl.training.devices import DeviceName, choose_device
from disen_dgl.training.loop import Epoch

_ENOUGH_LABELS, _MANY_LABELS, _EPOCHS = 1000, 10_000, 30
_log = logging.getLogger(__name__)


def audit(
    data: GraphData,
    seed: int = 0,
    *,
    folds: int | None = None,
    recipe: str | os.PathLike[str] = "default",
    on_epoch: Callable[[Epoch], None] | None = None,
    device: DeviceName = None,
    **settings: Any,
) -> pd.DataFrame:
    """Rank all labelled nodes, the most doubtful first, keyed by id.

    Each is predicted by a model that neither learned from its label nor was shown it. To save
    time, that model has only the recipe's first network. With 1,000 labels or more, the default's
    trains for 30 epochs, unless ``epochs`` is given.

    Args:
        data: What :func:`load` returns. Its split is not used.
        seed, recipe, on_epoch, device, **settings: As for :func:`fit`.
        folds: How many models to train: by default 5, and from 10,000 labels on 3.

    Returns:
        The ``label``, its probability ``p_label``, and the ``suggested`` label with its
        ``confidence``. With several labels a node, ``p_label`` is of the class that fits worst.
        Numbers have ``label``, ``suggested``, its interval from ``low`` to ``high``, and the
        ``residual``, by whose size on the model's scale they are ranked. ``attrs["notes"]`` warns
        if the predictions are no better than guesses.

    Example:
        >>> from disen_dgl import load
        >>> list(audit(load("karate"), folds=2, recipe="paper", epochs=5).columns)
        ['label', 'p_label', 'suggested', 'confidence']
    """
    if not isinstance(data, GraphData):
        raise InputError(f"audit takes what load returns, not a {type(data).__name__}.")
    if not (count := labelled(data.labels.numpy()).sum()):
        raise no_labels_error(data)
    check_counts(0, seed=seed)
    folds = (5 if count < _MANY_LABELS else 3) if folds is None else folds
    briefly = count >= _ENOUGH_LABELS and recipe == "default" and "epochs" not in settings
    device = choose_device(device)
    tables, predicted, true = [], [], []
    for number, fold in enumerate(folding.folds(data, folds), 1):
        if not len(nodes := fold.test_nodes):
            continue
        _log.info("Fold %d of %d.", number, folds)
        plan = resolve(fold, recipe, settings, device, 1, number == 1)
        first = plan.candidates[0]
        first = replace(first, epochs=min(first.epochs, _EPOCHS)) if briefly else first
        plans = [plan._replace(candidates=[first])]
        model = carry_out(plans, range(seed, seed + 1), device, on_epoch).model
        if not isinstance(model, NodeModel):
            raise InputError(f"audit needs a model of labels, and this one {model.purpose}.")
        task = model.task(fold).with_target(model.description.target)
        shown = torch.cat([fold.train_nodes, fold.valid_nodes])
        outputs = model.outputs(fold, nodes, device, shown=shown)
        table = pd.DataFrame(task.node_results(outputs, nodes))
        found, given = task.comparable(outputs, nodes)
        if isinstance(task, Classification):
            # Each fold has its own order of classes.
            order = pd.Index(fold.class_names).get_indexer(pd.Index(data.class_names))
            given = task.members(given, found.shape[1])[:, order].float()
            found = task.probabilities(found)[:, order]
            fits = torch.where(given > 0, found, 1 - found if data.multilabel else 1).amin(1)
            table = table.drop(columns="correct").rename(columns={"label": "suggested"})
            table.insert(1, "p_label", fits.numpy())
        else:
            fits = -(found - given).abs()[:, 0]
            table = table.rename(columns={"value": "suggested"})
            table["residual"] = -table.pop("error")
        table = table.rename(columns={"true": "label"}).assign(fits=fits.numpy())
        tables.append(by_id(table, fold, nodes))
        predicted.append((found - found.mean(0)).numpy())
        true.append(given.numpy())
    table = pd.concat(tables).sort_values("fits", kind="stable").drop(columns="fits")
    clear = beats_chance(np.vstack(predicted), np.vstack(true))
    table.attrs["notes"] = () if clear else (f"Warning: {NO_SIGNAL}, so this order means little.",)
    log_notes(table.attrs["notes"])
    return table
