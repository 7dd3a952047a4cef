"""``fit``: from a graph to trained models and their scores."""

import logging
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from disen_dgl.data.container import GraphData, adjacency_of, provenance_of
from disen_dgl.data.features.columns import CATEGORY
from disen_dgl.data.partitions import Data, Parts
from disen_dgl.data.tables.table import listed
from disen_dgl.distributed.process_group import ALONE, current_team, own_device
from disen_dgl.errors import InputError, check_counts
from disen_dgl.models.trained import TrainedModel
from disen_dgl.training import devices, loop
from disen_dgl.training.checkpoints import Checkpoint, job_of
from disen_dgl.training.results import Result
from disen_dgl.training.runs import Job
from disen_dgl.training.settings import memory
from disen_dgl.training.settings.resolution import resolve

_FULL_CARD = "Sample the graph with --fanout 15,10,5, or lower --batch-size or --fanout."
_log = logging.getLogger(__name__)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during ``fit``. ``model`` is the best so far, or None before any validation."""

    def __init__(self, model: TrainedModel | None) -> None:
        super().__init__()
        self.model = model


def fit(
    data: Data,
    seed: int = 0,
    *,
    runs: int = 1,
    recipe: str | os.PathLike[str] | None = None,
    on_epoch: Callable[[loop.Epoch], None] | None = None,
    device: devices.DeviceName = None,
    workers: int = 0,
    checkpoint: str | os.PathLike[str] | None = None,
    resume: bool = False,
    distributed: bool = False,
    **settings: Any,
) -> Result:
    """Train a node classifier, stopping early on the validation nodes.

    Without labels, or with ``labels=False``, it learns factors from the links alone, and its
    metric is the likelihood of links that it holds out.

    Test labels only score the finished models, which are returned on the CPU. torch's random
    state is left as it was. Notes go to the logger ``disen_dgl``, at the level INFO. After
    Ctrl-C, the ``KeyboardInterrupt`` has the best model so far, or None, as ``model``.

    Args:
        data: What :func:`load` returns.
        seed: The first run's seed. Each further run takes the next.
        runs: How many models to train.
        recipe: A bundled recipe's name or a TOML file. By default, a benchmark's own, and
            for any other graph ``default``, which is chosen from the graph. It tries two
            networks with the first seed, and goes on with the one that validates better.
        on_epoch: Called after each epoch with its row of the history.
        device: ``"cpu"`` (the default), ``"cuda"``, ``"cuda:N"`` or ``"auto"``.
        workers: Processes that sample batches. They change no result.
        checkpoint: A file that keeps the progress. It is yours to delete.
        resume: Go on from that file, if it exists.
        distributed: Train one model with all processes of ``torch.distributed``'s default
            group, each of which makes this call. Each takes ``batch_size`` nodes a step.
        **settings: Override the recipe: ``model="gcn"``, ``fanout=(15, 10, 5)``, ...
            ``channels`` may list several, of which validation picks one.
    """
    if not isinstance(data, GraphData | Parts):
        raise InputError(f"fit takes what load returns, not a {type(data).__name__}.")
    check_counts(runs=runs)
    check_counts(0, seed=seed, workers=workers)
    if seed + runs > 2**32:
        raise InputError(f"Seeds must be below 2**32, not {seed + runs - 1}.")
    if resume and checkpoint is None:
        raise InputError("To resume, name the checkpoint: with the command, by --out.")
    team = current_team() if distributed else ALONE
    device = devices.choose_device(own_device(device) if distributed else device)
    check_labels(data, settings)
    recipe_name, candidates = resolve(data, recipe, settings, device, team.size)
    backend = devices.backend_on(device, candidates[0])
    for candidate in candidates:
        if isinstance(data, GraphData):
            memory.check_fits(data, candidate, device)
        elif workers or not candidate.labels:
            raise InputError("Training on a partition needs labels, and takes no --workers.")
    kept = None
    if checkpoint is not None:
        counts = {"seed": int(seed), "runs": int(runs), "processes": team.size}
        path = Path(checkpoint).expanduser()
        kept = team.from_first(
            lambda: Checkpoint(path, job_of(training_arrays(data), candidates, **counts), resume)
        )

    started, job = time.perf_counter(), Job(data, team, device, workers, kept, on_epoch)
    cards = [] if device == devices.CPU else [device]
    try:
        with (
            torch.random.fork_rng(cards),
            torch.enable_grad(),
            devices.explaining_full_card(_FULL_CARD),
        ):
            finished, tried = job.run(candidates, range(seed, seed + runs))
    except KeyboardInterrupt:
        raise Interrupted(job.best_so_far()) from None
    return Result(
        metric=finished[0].model.scores["metric"],
        recipe=recipe_name,
        backend=backend,
        settings=finished[0].model.settings,
        runs=finished,
        seconds=time.perf_counter() - started,
        candidates=tried,
    )


def training_arrays(data: Data) -> list[Any]:
    if isinstance(data, Parts):
        return [list(data.identity.encode())]
    known = torch.cat([data.train_nodes, data.valid_nodes])
    features = data.features.detach()
    return [
        *(
            adjacency_of(data).starts,
            adjacency_of(data).sources,
            data.train_nodes,
            data.valid_nodes,
        ),
        *(data.labels[known], [] if data.edge_weight is None else data.edge_weight),
        *((features.indices(), features.values()) if features.is_sparse else (features,)),
    ]


def check_labels(data: Data, settings: dict[str, Any]) -> None:
    if settings.get("labels") is False:
        return
    if not data.class_names:
        _without_labels(data, settings)
        return
    if not len(data.train_nodes):
        raise InputError(f"The split of {data.name} has no labelled training nodes.")
    if len(data.labels[torch.cat([data.train_nodes, data.valid_nodes])].unique()) < 2:
        raise InputError(f"The training nodes of {data.name} have one class, and need two.")


def _without_labels(data: Data, settings: dict[str, Any]) -> None:
    """Links alone are learned from, unless the labels have more likely been forgotten."""
    schema, remedy = provenance_of(data).schema, "pass --nodes and --label"
    columns = [column for encoding in schema.encodings.values() for column in encoding.columns]
    if columns:
        names = dict.fromkeys(column.name for column in columns)
        remedy = f"name their column with --label: one of {listed(names, 40)}"
    lack = (
        f"{data.name} has no labels"
        + f" on any of its types, {listed(schema.encodings)}" * schema.typed
    )
    if settings.get("model", "disengcn") != "disengcn" or settings.keys() & {"labels", "metric"}:
        raise InputError(f"{lack}: {remedy}.")
    if schema.typed or any(column.kind == CATEGORY for column in columns):
        raise InputError(f"{lack}: {remedy}. To learn from the links alone, pass --no-labels.")
    _log.info("%s, so it learns from its links alone. To classify, %s.", lack, remedy)
