"""``evaluate`` for a model of links: how well it finds those of each split, and new ones."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from disen_dgl.data.container import GraphData
from disen_dgl.links.held_out import HeldOutLinks, measured
from disen_dgl.links.link_set import Array, LinkSet
from disen_dgl.links.negatives import HIDDEN_SHARE
from disen_dgl.links.splits import NEW, SPLITS, TRAIN, split_links
from disen_dgl.models.evaluation import Evaluation
from disen_dgl.models.saving import Description
from disen_dgl.nn.link_scorers import PairNetwork
from disen_dgl.training.tasks.missing_links import seen_by
from disen_dgl.training.tasks.node_task import by_quantile


def evaluate_links(description: Description, network: PairNetwork, data: GraphData) -> Evaluation:
    """Score the links of each split, on a graph that lacks them."""
    whole = seen_by(network, data, description.schema, description.target)
    links = whole.links
    splits, notes = _splits(description, data, links)
    training = replace(whole, links=links.where(splits == TRAIN))
    scores, baseline, tables, by_degree = {}, {}, [], {}
    for code in np.unique(splits):
        name, hidden, graph = SPLITS[code], splits == code, training
        if code == TRAIN:  # a part of them, as in an epoch
            part = np.random.default_rng(0).random(len(links)) < HIDDEN_SHARE
            hidden &= part | (hidden.cumsum() == 1)
            graph = replace(whole, links=links.where((splits == TRAIN) & ~hidden))
        elif code == NEW:
            graph = replace(whole, links=links.where(~hidden))
        held_out = HeldOutLinks(graph, links.where(hidden), links, int(code))
        scorer = network.scorer(graph.nodes)
        scores[name] = held_out.scores(scorer)
        baseline[name] = held_out.scores(held_out.heuristic("resource-allocation"))
        own, others = held_out.ranked(scorer, hard=False)
        tables.append(_table(data, held_out, name, own, others))
        by_degree[name] = _by_degree(held_out, own, others)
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
    hashes, splits = links.hashes(), np.full(len(links), NEW)
    for name, stored in description.splits.items():
        splits[np.isin(hashes, stored.numpy())] = SPLITS.index(name)
    if np.mean(splits == NEW) <= 0.5 and (splits == TRAIN).any():
        return splits, []
    note = (
        f"Warning: most links of {data.name} are new to the model, so they are split afresh. Any "
        "that it was trained on may now be test links."
    )
    return split_links(data, links), [note]


def _table(
    data: GraphData, held_out: HeldOutLinks, split: str, own: Array, others: Array
) -> pd.DataFrame:
    ends = dict(zip(("source", "target"), held_out.pairs, strict=True))
    columns = {end: data.ids[nodes] for end, nodes in ends.items()}
    rank = 1 + len(others) - np.sort(others).searchsorted(own)
    columns |= {"split": split, "score": special.expit(own), "rank": rank}
    if data.types:
        columns |= {f"{end}_type": data.types.names_of(nodes) for end, nodes in ends.items()}
    return pd.DataFrame(columns)


def _by_degree(held_out: HeldOutLinks, own: Array, others: Array) -> pd.DataFrame:
    """Return how the links rank among the random pairs, by the smaller degree of their ends."""
    degrees = pd.Series(held_out.graph.links.degrees[held_out.pairs].min(axis=0))
    groups = by_quantile(pd.Series(own), degrees, "degree")
    ranks = groups.agg(lambda some: measured("mrr", some.to_numpy(), others))
    return pd.DataFrame({"links": groups.size(), "mrr": ranks})
