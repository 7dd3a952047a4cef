"""The lists of a model's page: its predictions with their reasons, or the links that it proposes.

The page cannot run the model, so whatever it explains is worked out here.
"""

from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from disen_dgl.data.container import GraphData
from disen_dgl.data.prepare.edges import undirected
from disen_dgl.factors.nodes import node_names
from disen_dgl.io.progress import with_progress
from disen_dgl.links.model import LinkModel
from disen_dgl.models.evaluation import Evaluation
from disen_dgl.nodes.model import NodeModel
from disen_dgl.nodes.why.explainer import Explainer
from disen_dgl.nodes.why.explanation import NodeExplanation, column_in_words
from disen_dgl.report.excerpt import SHORT_NAME, excerpt, node_numbers, shortened
from disen_dgl.report.templates import number_in_words
from disen_dgl.training.devices import DeviceName

_MOST_EXPLAINED, _EFFECTS = 500, 8  # the latter of a node's columns, and of its neighbours
_PROPOSALS, _COMMON_NEIGHBOURS = 500, 16
_CHARACTERS_OF_ANSWERS = 300_000


def predictions(
    model: NodeModel, data: GraphData, found: Evaluation, explained: int, device: DeviceName
) -> dict[str, Any]:
    """Return what ``predictions.js`` takes."""
    table = model.predict(data, device=device, as_is=True)
    table.index = node_numbers(data, table.index, table.get("type"))
    known = found.nodes.set_axis(node_numbers(data, found.nodes.index, found.nodes.get("type")))
    predicted = np.where(np.isin(np.arange(len(data.ids)), table.index), 0, -1)
    links = np.stack(sparse.triu(undirected(data.adjacency).matrix(bool), 1).nonzero())
    shown = excerpt(data, links, predicted)
    table = table.join(known[["split", "true"]]).reindex(shown.nodes).reset_index(drop=True)
    if "label" in table:
        answers, truths, sureness = table.label, table["true"], table.confidence
        wrong, details = answers != truths, sureness.map("{:.0%} sure".format, "ignore")
    else:
        answers, truths, low, high = (
            table[name].map(number_in_words, "ignore") for name in ("value", "true", "low", "high")
        )
        sureness = (table.value - table["true"]).abs().fillna(table.value)
        wrong, details = ~table["true"].between(table.low, table.high), low + " to " + high
    parts = np.select(
        [
            answers.isna(),
            table.split.isna(),
            ~table.split.isin(found.judged),
            wrong.fillna(False).astype(bool),
        ],
        ["none", "unlabelled", "learned", "wrong"],
        "right",
    )
    codes, texts = pd.factorize(np.concatenate([answers.to_numpy(object), truths.to_numpy(object)]))
    length = int(np.clip(_CHARACTERS_OF_ANSWERS // max(len(texts), 1), 12, SHORT_NAME))

    classes = codes[: len(table)] if "label" in table else np.zeros(len(table))
    chosen = _to_explain(parts, sureness.to_numpy(float), classes)[
        : min(explained, _MOST_EXPLAINED)
    ]
    explainer = Explainer(model, data, device)
    whys = explainer.explain(shown.nodes[chosen].tolist(), brief=True)
    whys = with_progress(whys, "Explaining prediction", len(chosen))
    kinds, places = np.unique(parts, return_inverse=True)
    return shown.for_script | {
        "isClass": "label" in table,
        "texts": [shortened(text, length) for text in texts],
        "answers": codes[: len(table)].tolist(),
        "truths": codes[len(table) :].tolist(),
        "details": details.fillna("").tolist(),
        "partNames": kinds.tolist(),
        "parts": places.tolist(),
        "whys": [_why(place, why) for place, why in zip(chosen, whys, strict=True)],
    }


def _to_explain(parts: NDArray[Any], sureness: NDArray[Any], classes: NDArray[Any]) -> list[int]:
    """Take by turns a right answer, the worst mistake, and the surest or highest new answer.

    Each predicted class gets its turn too, since a rare one is often the one that matters.
    """

    def in_turns(order: NDArray[Any], part: str) -> list[int]:
        own = pd.Series(order[parts[order] == part])
        turns = own.groupby(classes[own]).cumcount().to_numpy()
        return list(own.iloc[turns.argsort(kind="stable")])

    random = np.random.default_rng(0).permutation(len(parts))
    surest = np.argsort(-sureness, kind="stable")
    orders = {"right": random, "wrong": surest, "unlabelled": surest}
    turns = zip_longest(*(in_turns(order, part) for part, order in orders.items()))
    chosen = [place for place in chain(*turns) if place is not None]
    return [*chosen, *in_turns(random, "learned")]


def _why(place: int, why: NodeExplanation) -> dict[str, Any]:
    def entry(name: str, effect: float, remark: str = "") -> dict[str, Any]:
        texts = {"name": shortened(name), "remark": shortened(remark, SHORT_NAME)}
        return texts | {"effect": float(f"{effect:.4g}"), "words": why.signed(effect)}

    columns, neighbours = (
        why.worth_naming(each, _EFFECTS) for each in (why.columns, why.neighbours)
    )
    in_words = "{:.0%}".format if why.class_ is not None else number_in_words
    return {
        "node": place,
        "class": why.class_ and shortened(why.class_, SHORT_NAME),
        "value": in_words(why.value),
        "usual": in_words(why.usual),
        "columns": [*map(entry, map(column_in_words, columns.name, columns.value), columns.effect)],
        "neighbours": [*map(entry, neighbours.name, neighbours.effect, neighbours.link)],
    }


def proposals(model: LinkModel, data: GraphData, device: DeviceName) -> dict[str, Any]:
    """Return what ``proposals.js`` takes."""
    table = model.links(data, top=_PROPOSALS, device=device, as_is=True)
    ends = [
        node_numbers(data, table[end], table.get(f"{end}_type")) for end in ("source", "target")
    ]
    links = undirected(data.adjacency).matrix(np.float32)
    common = sparse.csr_array(links[ends[0]].multiply(links[ends[1]]))
    counts = np.diff(common.indptr)
    names = np.array(
        [shortened(name, SHORT_NAME) for name in node_names(data, common.indices)], object
    )
    return {
        "ends": [[*map(shortened, node_names(data, each))] for each in ends],
        "ids": [[*map(shortened, table[end])] for end in ("source", "target")],
        "scores": table.score.astype(float).round(4).tolist(),
        "reasons": [shortened(each, SHORT_NAME) for each in table.reason],
        "evidence": [shortened(each, 300) for each in table.evidence],
        "counts": counts.tolist(),
        "common": [
            each[:_COMMON_NEIGHBOURS].tolist() for each in np.split(names, common.indptr[1:-1])
        ],
        "named": model.namer is not None,
    }
