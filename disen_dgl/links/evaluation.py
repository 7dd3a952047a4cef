"""``evaluate`` for a model of links: how well it finds those of each split, and later ones."""

from typing import Any

import numpy as np
import pandas as pd

from disen_dgl.data.container import GraphData
from disen_dgl.errors import InputError
from disen_dgl.links.calibration import link_probabilities
from disen_dgl.links.link_set import Array, LinkSet, Pairs
from disen_dgl.links.negatives import HIDDEN_SHARE
from disen_dgl.links.networks import PairNetwork
from disen_dgl.links.scoring import HeldOutLinks, SplitGraph, measured
from disen_dgl.links.splits import NEW, SPLITS, TRAIN, split_links, training_links
from disen_dgl.links.visible import seen_by
from disen_dgl.models.evaluation import Evaluation, by_quantile
from disen_dgl.storage.model_files import Description


def evaluate_links(description: Description, network: PairNetwork, data: GraphData) -> Evaluation:
    """Score the links of each split, on a graph that lacks them."""
    whole = seen_by(network, data, description.schema, description.target.details)
    links = whole.links
    cuts = description.target.details.get("cuts")
    splits, notes = _splits(description, data, links)
    training = training_links(data, description.schema, links.where(splits == TRAIN), cuts)
    scores, baseline, tables, by_degree = {}, {}, [], {}
    for code in np.unique(splits).tolist():
        name = SPLITS[code]
        shown = training
        if code == TRAIN:  # a part of them, as in an epoch; a link goes with its reverse
            shown = training.where(training.hashes() % 100 >= 100 * HIDDEN_SHARE)
        elif code == NEW:
            shown = links.where(splits != NEW)
        graph = SplitGraph(whole, splits, shown)
        held_out = graph.held_out(code)
        if not len(held_out.scorable):
            continue
        scorer = network.scorer(graph.visible.nodes)
        scores[name] = held_out.scores(scorer)
        baseline[name] = held_out.scores(held_out.heuristic("resource-allocation"))
        own, others = held_out.ranked(scorer, hard=False)
        pairs = np.flatnonzero(graph.nodes)[held_out.pairs]
        rank = np.sort(others).searchsorted(own)
        results = {"split": name, "score": link_probabilities(own, description.target.details)}
        tables.append(_table(data, pairs, {**results, "rank": 1 + len(others) - rank}))
        by_degree[name] = _by_degree(held_out, own, others)
    if not scores:
        raise InputError(f"No link of {data.name} joins two nodes that have others, to be scored.")
    judged = [*scores][-1]
    table = pd.concat(tables).set_index("source")
    table.attrs["notes"] = (*data.notes, *notes)
    details = {
        "resource_allocation": pd.DataFrame(baseline).T.rename_axis("split"),
        "by_degree": by_degree[judged],
    }
    metric = description.scores["metric"]
    return Evaluation(
        metric=metric, scores=scores, judged=(judged,), details=details, nodes=table, unit="links"
    )


def _splits(description: Description, data: GraphData, links: LinkSet) -> tuple[Array, list[str]]:
    details = description.target.details
    if "cuts" in details:
        return split_links(data, links, description.schema, details["cuts"]), []
    # A model of format 3 holds the hashes of its links.
    hashes = links.hashes(links.directed)
    splits = np.full(len(links), NEW)
    for name, stored in description.splits.items():
        splits[np.isin(hashes, stored.numpy())] = SPLITS.index(name)
    if np.mean(splits == NEW) <= 0.5 and (splits == TRAIN).any():
        return splits, []
    note = (
        f"Warning: most links of {data.name} are new to the model, so they are split afresh. Any "
        "that it was trained on may now be test links."
    )
    return split_links(data, links, description.schema, None), [note]


def _table(data: GraphData, pairs: Pairs, results: dict[str, Any]) -> pd.DataFrame:
    ends = dict(zip(("source", "target"), pairs, strict=True))
    columns = {end: data.ids[nodes] for end, nodes in ends.items()} | results
    if data.types:
        columns |= {f"{end}_type": data.types.names_of(nodes) for end, nodes in ends.items()}
    return pd.DataFrame(columns)


def _by_degree(held_out: HeldOutLinks, own: Array, others: Array) -> pd.DataFrame:
    """Return how the links rank among the random pairs, by the smaller degree of their ends."""
    degrees = pd.Series(held_out.graph.links.degrees[held_out.pairs].min(axis=0))
    groups = by_quantile(pd.Series(own), degrees, "degree")
    ranks = groups.agg(lambda some: measured("mrr", some.to_numpy(), others))
    return pd.DataFrame({"links": groups.size(), "mrr": ranks})
