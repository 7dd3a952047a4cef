"""The tasks, and which of them a graph and its settings ask for."""

from disen_dgl.data.partitions import Data
from disen_dgl.errors import InputError, check_choice
from disen_dgl.training.tasks.example_edges import ExampleEdges
from disen_dgl.training.tasks.factor_columns import FactorColumns
from disen_dgl.training.tasks.link_likelihood import LinkLikelihood
from disen_dgl.training.tasks.missing_links import MissingLinks
from disen_dgl.training.tasks.multi_label import MultiLabel
from disen_dgl.training.tasks.regression import Regression
from disen_dgl.training.tasks.single_label import SingleLabel
from disen_dgl.training.tasks.task import Task

# Unless a task is asked for, the first that suits the graph is taken.
TASKS: dict[str, type[Task]] = {
    each.name: each
    for each in (
        *(MissingLinks, FactorColumns, ExampleEdges),
        *(SingleLabel, MultiLabel, Regression, LinkLikelihood),
    )
}


def register_task(task: type[Task]) -> type[Task]:
    """Add a task from outside the package. It can be used as a class decorator."""
    TASKS[task.name] = task
    return task


def task_for(data: Data, keyword: str = "auto", labels: bool = True) -> Task:
    """Return the task that the settings ``task`` and ``labels`` mean on this graph."""
    check_choice("task", keyword, ["auto", *dict.fromkeys(each.keyword for each in TASKS.values())])
    asked = [each for each in TASKS.values() if keyword in ("auto", each.keyword)]
    allowed = [each for each in asked if labels or not each.uses_labels]
    if not allowed:
        raise InputError(f"The task {keyword} learns from labels. Leave out --no-labels.")
    # Where none suits, the first one's own check says what is missing.
    return next((each for each in allowed if each.suits(data)), allowed[0])(data)
