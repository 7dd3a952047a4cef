"""``why``: one node's prediction, and the reason for each of its links."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data.container import GraphData
from disen_dgl.data.tables.table import listed
from disen_dgl.displayed import Displayed
from disen_dgl.errors import InputError
from disen_dgl.factors.explanation import Explanation, explain
from disen_dgl.factors.facts import evidence_for
from disen_dgl.factors.nodes import find_node, node_names
from disen_dgl.models.likeness import check_like_training
from disen_dgl.models.model import PredictsNodes, TrainedModel
from disen_dgl.training.devices import DeviceName


@dataclass(frozen=True, eq=False)
class Neighbourhood(Displayed):
    """One node and its links.

    Attributes:
        prediction: Its row of the model's ``predict``, or None if the model predicts none.
        links: A row for each, by reason and the likeliest first: the neighbour's ``id`` and
            ``name``, the ``reason``, its ``probability`` (NaN if unexplained), the
            ``probabilities`` of all names, and a list of ``evidence``. A directed graph adds the
            ``direction``, and a typed one the ``relation``.
        warnings: Why the reasons should not be trusted.
        notes: How the graph was read.
    """

    id: str
    name: str
    prediction: dict[str, Any] | None
    links: pd.DataFrame = field(repr=False)
    warnings: tuple[str, ...]
    notes: tuple[str, ...] = field(repr=False)


def why(
    model: TrainedModel,
    graph: Any,
    node: Any,
    other: Any = None,
    *,
    device: DeviceName = None,
    as_is: bool = False,
    **reading: Any,
) -> Neighbourhood:
    """Give a node's prediction, and each of its links a reason and evidence.

    Args:
        model, graph, device, as_is, **reading: As for ``explain``, whose reasons these are.
        node: An id, or a name from the node table.
        other: Likewise. Only the link to this node is then given.

    Example:
        >>> from disen_dgl import fit, load
        >>> model = fit(load("karate"), epochs=5).model
        >>> why(model, "karate", 16, 5).links.evidence[0][-1]
        '1 neighbour in common: 6'
    """
    if not isinstance(model, TrainedModel):
        raise InputError("why takes a model that fit trained, or that load_model opened.")
    data = model.read_unchecked(graph, **reading)
    if not as_is:
        check_like_training(model.description, data)
    ends = np.array([find_node(data, each) for each in (node, other) if each is not None])
    found, names = explain(model, data, device=device, as_is=True), node_names(data, ends)
    rows = np.flatnonzero((found.edges == ends[0]).any(axis=0))
    others = found.edges[:, rows].sum(axis=0) - ends[0]
    if other is not None:
        rows, others = rows[others == ends[1]], others[others == ends[1]]
        if not len(rows):
            raise InputError(
                f"{listed(names[:1])} and {listed(names[1:])} are not linked in {data.name}. "
                "Give one of them alone to see its links."
            )
    predicted = _predictions(model, data, np.append(ends[0], others), device)
    links = _links(found, ends[0], rows, others)
    filled_in = predicted if found.hint == "columns" else None
    links["evidence"] = evidence_for(found, ends[0], rows, filled_in) if len(rows) else []
    links = links.sort_values(["reason", "probability"], ascending=[True, False], ignore_index=True)
    prediction = predicted.to_dict("index").get(ends[0])
    return Neighbourhood(data.ids[ends[0]], names[0], prediction, links, found.warnings, data.notes)


def _predictions(
    model: TrainedModel, data: GraphData, nodes: NDArray[Any], device: DeviceName
) -> pd.DataFrame:
    """Return what the model predicts for the first node, or in a plain graph for all, by number."""
    nodes = nodes[:1] if data.types else pd.unique(nodes)
    if not isinstance(model, PredictsNodes):
        return pd.DataFrame()
    try:
        table = model.predict(data, only=data.ids[nodes], device=device, as_is=True)
    except InputError:  # the model has no labels for this type of node
        return pd.DataFrame()
    if data.types:
        table = table[table.type == data.types.names_of(nodes)[0]].drop(columns="type")
    return table.set_axis(nodes[: len(table)])


def _links(found: Explanation, node: int, rows: NDArray[Any], others: NDArray[Any]) -> pd.DataFrame:
    data, probabilities = found.data, found.probabilities[rows].astype(float)
    columns = {"id": data.ids[others], "name": node_names(data, others)}
    if data.directed:
        columns["direction"] = np.where(found.edges[0, rows] == node, "to", "from")
    if data.types:
        codes = data.types.edge_relations[rows].tolist()
        columns["relation"] = [data.types.relations[code].name for code in codes]
    return pd.DataFrame(
        {
            **columns,
            "reason": found.reasons[rows],
            "probability": np.where(found.explained[rows], probabilities.max(axis=1), np.nan),
            "probabilities": [
                dict(zip(found.names, p, strict=True)) for p in probabilities.tolist()
            ],
        }
    )
