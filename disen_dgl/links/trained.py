"""How a trained scorer sees a graph, and what its log-odds mean, by its target's details."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from disen_dgl.data.container import GraphData
from disen_dgl.data.features.schema import Schema
from disen_dgl.data.tensors import array_of
from disen_dgl.links.calibration import probabilities
from disen_dgl.links.descriptors import Basis, content_of, own_features
from disen_dgl.links.link_set import Array, allowed_types, link_set
from disen_dgl.links.pair_columns import node_columns
from disen_dgl.links.visible import Scale, VisibleGraph
from disen_dgl.nn.network import Network


def seen_by(
    network: Network, data: GraphData, schema: Schema, details: Mapping[str, Any]
) -> VisibleGraph:
    """Return a whole graph as a trained scorer sees it."""
    kept = {name: each.cpu() for name, each in network.named_buffers()}
    basis = Basis(*(kept[name].numpy() for name in Basis._fields))
    sizes = details["sizes"]
    graph = visible_graph(data, schema, basis, sizes["sketch_width"], bool(sizes.get("compares")))
    if "training_share" not in details:  # a model of format 3 gives the scores that it gave
        return graph
    reference = Scale(kept["means"], kept["spreads"]) if "means" in kept else None
    return replace(graph, reference=reference).with_sides(data.hints.sides)


def link_probabilities(log_odds: Array, details: Mapping[str, Any]) -> Array:
    """Return a trained scorer's log-odds as the scores that users see."""
    if "training_share" not in details:
        return np.asarray(special.expit(log_odds))
    return probabilities(log_odds + details.get("correction", 0), details["training_share"])


def visible_graph(
    data: GraphData, schema: Schema, basis: Basis, sketch_width: int, compares: bool
) -> VisibleGraph:
    """Return a whole graph for a scorer, which may be one that ``compares`` a pair's columns."""
    content, allowed = content_of(own_features(data), basis), allowed_types(schema)
    if compares and any(each.columns for each in schema.encodings.values()):
        content = content._replace(columns=node_columns(array_of(data, "features"), schema))
    return VisibleGraph(link_set(data, schema), content, allowed, sketch_width, len(allowed) > 1)
