"""The page of ``disen evaluate --report``."""

from typing import Any

import pandas as pd

from disen_dgl.data.container import GraphData
from disen_dgl.errors import InputError, check_counts
from disen_dgl.links.model import LinkModel
from disen_dgl.models.evaluation import Evaluation
from disen_dgl.models.reading import read_with_labels
from disen_dgl.nodes.classification import Classification
from disen_dgl.nodes.model import NodeModel
from disen_dgl.nodes.regression import Regression
from disen_dgl.report import model_verdicts
from disen_dgl.report.excerpt import label_column, name_columns
from disen_dgl.report.model_lists import predictions, proposals
from disen_dgl.report.templates import template
from disen_dgl.training.devices import DeviceName


def model_page(
    model: NodeModel | LinkModel,
    graph: Any,
    evaluation: Evaluation | None = None,
    *,
    explained: int = 100,
    device: DeviceName = None,
    as_is: bool = False,
    **reading: Any,
) -> str:
    """Return a self-contained HTML page on how good a model is, and on what it predicts.

    Args:
        model: Of classes, numbers or links.
        graph, device, as_is, **reading: As for its ``evaluate``.
        evaluation: What that returned for this graph, if it is at hand.
        explained: For how many nodes the page holds a ``why``, up to 500.

    >>> from disen_dgl import fit, load
    >>> model = fit(load("karate"), model="residual", epochs=5).model
    >>> "How good is it?" in model_page(model, "karate", explained=2)
    True
    """
    of_nodes = isinstance(model, NodeModel) and issubclass(model.task, Classification | Regression)
    if not (of_nodes or isinstance(model, LinkModel)):
        raise InputError("model_page takes a trained model of classes, numbers or links.")
    check_counts(0, explained=explained)
    found = evaluation or model.evaluate(graph, device=device, as_is=as_is, **reading)
    if isinstance(model, LinkModel):
        data = model.read_unchecked(graph, **reading)
        name, verdict = "links", model_verdicts.on_links(found)
        listed = proposals(model, data, device)
    else:
        asked = reading if isinstance(graph, GraphData) else {**model.task.reading, **reading}
        data = read_with_labels(model.description.schema, graph, **asked)
        name, verdict = "nodes", model_verdicts.on_nodes(model, data, found, device)
        listed = predictions(model, data, found, explained, device)
    # Imported on first use, because Matplotlib then writes its font cache.
    from disen_dgl.report.model_plots import plots_of

    own = (column for each in data.schema.encodings.values() for column in each.columns)
    inputs = [column.name for column in (*own, *data.schema.edges.columns)]
    return template(f"model_of_{name}.html").render(
        name=data.name,
        label=label_column(data),
        found=found,
        verdict=verdict,
        scores=pd.DataFrame(found.scores),
        plots=plots_of(found),
        names=name_columns(data),
        inputs=list(dict.fromkeys(inputs)),
        graph=listed,
    )
