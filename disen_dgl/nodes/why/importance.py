"""What a model relies on: how far its score falls when one input is shuffled."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from disen_dgl.data.container import GraphData, with_fields
from disen_dgl.data.features.columns import SENTENCES, WORDS
from disen_dgl.data.features.edge_columns import EdgeEncoding
from disen_dgl.data.features.encoding import Encoding
from disen_dgl.data.link_hints import link_keys
from disen_dgl.data.prepare.labels import labelled
from disen_dgl.data.tensors import array_of
from disen_dgl.io.progress import with_progress
from disen_dgl.nodes.why.inputs import sources_of
from disen_dgl.nodes.why.pieces import Array, Cutter, Piece
from disen_dgl.training.devices import DeviceName

if TYPE_CHECKING:
    from disen_dgl.nodes.model import NodeModel

_ROWS_IN_ALL, _MOST_ROWS, _FEWEST_ROWS = 1_000_000, 100_000, 5000  # the last two, in one pass
_ROWS_A_NODE = 30  # where a piece of the graph stands for it
_ENOUGH_NODES, _MOST_SHUFFLES = 1000, 3  # few nodes are shuffled several times
_RESAMPLES, _CLEAR = 30, 3

# From a piece and the places of the judged nodes, to both after a shuffle.
Shuffle = Callable[[Piece, Array, np.random.Generator], tuple[Piece, Array]]


def importances(
    model: "NodeModel",
    data: GraphData,
    nodes: Tensor,
    shown: Tensor,
    score: Callable[[Tensor, Tensor], float],
    device: DeviceName,
) -> pd.DataFrame:
    """Return a row for each input, the most important first.

    ``score`` takes the outputs of some of the judged ``nodes``, and those nodes.
    """
    data = with_fields(data, features=array_of(data, "features"))
    shuffles, random = list(_shuffles(model, data)), np.random.default_rng(0)
    cutter, judged = Cutter(data, model.hops), nodes.numpy()
    rows = np.clip(_ROWS_IN_ALL / len(shuffles), _FEWEST_ROWS, _MOST_ROWS)
    if cutter.whole_cost <= rows:
        piece, places = Piece.of(data, np.arange(len(data.ids))), judged
    else:
        judged = random.permutation(judged)[: int(rows / _ROWS_A_NODE)]
        piece, places = cutter.around(judged, rows)[0], np.arange(len(judged))
    piece = piece.without_labels(~np.isin(piece.nodes, shown.numpy()))
    times = int(
        np.clip(min(_ENOUGH_NODES / len(judged), rows / cutter.whole_cost), 1, _MOST_SHUFFLES)
    )
    resamples = random.integers(len(judged), size=(_RESAMPLES, len(judged)))

    def scores(changed: Piece, moved: Array) -> list[float]:
        """Return the score of the judged nodes, and then those of the resamples."""
        graph, numbers = changed.graph()
        outputs = model.outputs(graph, torch.from_numpy(numbers[moved]), device)
        draws = (np.arange(len(judged)), *resamples)
        return [score(outputs[draw], torch.from_numpy(judged[draw])) for draw in draws]

    usual, table = np.array(scores(piece, places)), {}
    for name, kind, shuffle in with_progress(shuffles, "Shuffling input"):
        shuffled = [scores(*shuffle(piece, places, random)) for _ in range(times)]
        falls = pd.Series(usual - np.mean(shuffled, 0))
        table[name] = (kind, falls[0], falls[1:].std())
    found = pd.DataFrame.from_dict(table, "index", columns=["kind", "importance", "error"])
    found["clear"] = found.importance > _CLEAR * found.error
    return found.rename_axis("input").sort_values("importance", ascending=False, kind="stable")


def _shuffles(model: "NodeModel", data: GraphData) -> Iterator[tuple[str, str, Shuffle]]:
    schema, own = data.schema, [np.empty(0, int)]
    for kind, span in schema.feature_columns().items():
        for source in sources_of(schema.encodings[kind], span.start):
            own.append(source.places)
            text = source.column and source.column.kind in (WORDS, SENTENCES)
            name = f"{source.name} ({kind})" if data.types else source.name
            yield name, "text" if text else "node column", partial(_column, source.places)
    for name, places in _edge_sources(schema.edges) if data.provenance.pair_features else ():
        yield f"{name} (of links)", "edge column", partial(_edge_column, places)
    if schema.weighted and data.edge_weight is not None:
        yield f"{schema.choices.weight or 'weight'} (of links)", "edge column", _weights
    if model.takes_labels:
        yield "known labels", "labels", _labels
    yield "the graph", "graph", partial(_positions, np.concatenate(own))


def _edge_sources(encoding: EdgeEncoding) -> Iterator[tuple[str, Array]]:
    """Yield each edge column's name and features, among which may be its least and largest."""
    numbers, width = np.flatnonzero(encoding.numbers_of_rows), len(encoding.numbers_of_rows)
    for source in sources_of(Encoding(encoding.columns)):
        least = width + np.flatnonzero(np.isin(numbers, source.places) & encoding.repeats)
        yield source.name, np.concatenate([source.places, least, least + len(numbers)])
    if encoding.repeats:
        yield "repeats", np.array([encoding.width - 1])


def _column(features: Array, piece: Piece, places: Array, random: Any) -> tuple[Piece, Array]:
    return replace(piece, features=_moved(piece.features, features, _order(piece, random))), places


def _edge_column(features: Array, piece: Piece, places: Array, random: Any) -> tuple[Piece, Array]:
    return replace(piece, pairs=_moved(piece.pairs, features, _link_order(piece, random))), places


def _weights(piece: Piece, places: Array, random: Any) -> tuple[Piece, Array]:
    return replace(piece, weights=piece.weights[_link_order(piece, random)]), places


def _labels(piece: Piece, places: Array, random: Any) -> tuple[Piece, Array]:
    labels, known = piece.labels.copy(), np.flatnonzero(labelled(piece.labels))
    labels[known] = labels[random.permutation(known)]
    return replace(piece, labels=labels), places


def _positions(features: Array, piece: Piece, places: Array, random: Any) -> tuple[Piece, Array]:
    """Move each node, with its columns and label, to another's place in the graph."""
    order = _order(piece, random)
    moved = replace(
        piece, features=_moved(piece.features, features, order), labels=piece.labels[order]
    )
    return moved, order.argsort()[places]


def _order(piece: Piece, random: Any) -> Array:
    """Return a permutation of the nodes that keeps each one's type."""
    types = piece.data.types
    codes = types.codes_of(piece.nodes) if types else np.zeros(len(piece.nodes))
    order = np.empty(len(codes), int)
    order[codes.argsort(kind="stable")] = np.lexsort((random.random(len(codes)), codes))
    return order


def _link_order(piece: Piece, random: Any) -> Array:
    """Return another edge for each, which is the same for both directions of a link."""
    keys = link_keys(piece.ends[0], piece.ends[1], len(piece.nodes), piece.data.directed)
    _, firsts, links = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(random.permutation(firsts)[links])


def _moved(features: Any, places: Array, order: Array) -> Any:
    """Return the features, with those at some places taken from the rows in another order."""
    moves = np.isin(np.arange(features.shape[1]), places)
    if not sparse.issparse(features):
        return np.where(moves, features[order], features)
    return sparse.csr_array(features.multiply(~moves) + features[order].multiply(moves))
