"""The tasks, each with its class of model, and which of them a graph and its settings ask for."""

import os
from pathlib import Path
from typing import Any

import disen_dgl.nn.diffusion  # these register their networks
import disen_dgl.nodes.networks.plain
import disen_dgl.nodes.networks.residual  # noqa: F401
from disen_dgl.data.partitions import Data
from disen_dgl.errors import InputError, check_choice
from disen_dgl.factors.found.task import FoundFactorModel, LinkLikelihood
from disen_dgl.factors.named.columns import ColumnFactorModel, FactorColumns
from disen_dgl.factors.named.examples import ExampleEdges, ExampleFactorModel
from disen_dgl.links.model import LinkModel
from disen_dgl.links.task import MissingLinks
from disen_dgl.models.model import TrainedModel
from disen_dgl.nodes.model import NodeModel
from disen_dgl.nodes.multi_label import MultiLabel
from disen_dgl.nodes.regression import Regression
from disen_dgl.nodes.single_label import SingleLabel
from disen_dgl.storage import model_files
from disen_dgl.storage.model_files import StoredModel
from disen_dgl.training.task import Task

# Unless a task is asked for, the first that suits the graph is taken.
TASKS: dict[type[Task], type[TrainedModel]] = {
    MissingLinks: LinkModel,
    FactorColumns: ColumnFactorModel,
    ExampleEdges: ExampleFactorModel,
    SingleLabel: NodeModel,
    MultiLabel: NodeModel,
    Regression: NodeModel,
    LinkLikelihood: FoundFactorModel,
}


def register_task(task: type[Task], model: type[TrainedModel]) -> None:
    """Add a task from outside the package, with the class of the models that it trains."""
    TASKS[task] = model


def task_for(data: Data, keyword: str = "auto", labels: bool = True) -> Task:
    """Return the task that the settings ``task`` and ``labels`` mean on this graph."""
    check_choice("task", keyword, ["auto", *dict.fromkeys(each.keyword for each in TASKS)])
    asked = [each for each in TASKS if keyword in ("auto", each.keyword)]
    allowed = [each for each in asked if labels or not each.uses_labels]
    if not allowed:
        raise InputError(f"The task {keyword} learns from labels. Leave out --no-labels.")
    # Where none suits, the first one's own check says what is missing.
    return next((each for each in allowed if each.suits(data)), allowed[0])(data)


def model_from(stored: StoredModel) -> TrainedModel:
    """Return a model of the class that its task has."""
    networks, description, companion, arrays = stored
    tasks = {task.name: task for task in TASKS}
    check_choice("task", description.target.task, tasks)
    task = tasks[description.target.task]
    other = model_from(companion) if companion else None
    return TASKS[task](task, description, networks, other, arrays)


def load_model(path: str | os.PathLike[str]) -> Any:
    """Open a saved model. Nothing in its files is run.

    Args:
        path: The folder that ``model.save`` or ``disen train --out`` wrote.

    Returns:
        A model with ``settings`` and ``scores``, and the methods that suit its task, such as
        ``predict``, ``links``, ``evaluate`` and ``embed``.

    Example:
        >>> import tempfile
        >>> from disen_dgl import fit, load
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fit(load("karate"), model="gcn", epochs=5).model.save(folder)
        ...     list(load_model(folder).predict("karate").columns)
        ['label', 'confidence']
    """
    return model_from(model_files.load(Path(path).expanduser()))
