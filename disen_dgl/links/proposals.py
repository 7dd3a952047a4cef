"""``links``: the likeliest missing links, or the scores of given pairs, with reasons."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from disen_dgl.data.container import GraphData
from disen_dgl.data.node_columns import display_names
from disen_dgl.data.tables.table import TEXT
from disen_dgl.errors import InputError, check_counts
from disen_dgl.io.progress import with_progress
from disen_dgl.links.calibration import link_probabilities
from disen_dgl.links.candidates import candidates
from disen_dgl.links.descriptors import own_columns, own_features, scaled_columns
from disen_dgl.links.evidence import EvidenceWriter, Reasons, as_arrow
from disen_dgl.links.link_set import Array, Pairs
from disen_dgl.links.networks import PairNetwork, Scorer
from disen_dgl.links.pair_files import read_pairs
from disen_dgl.links.visible import VisibleGraph, seen_by
from disen_dgl.models.reading import chosen_nodes
from disen_dgl.storage.model_files import Description

_TOP, _TOP_FOR_EACH = 100, 10
_USUAL_CANDIDATES = 400_000  # in all, so that each of a few nodes gets many
_FEWEST_CANDIDATES, _CANDIDATES_FOR_EACH_ROW = 20, 2  # for each node
_CANDIDATES_AT_ONCE = 2**21
_HIDDEN_GROUPS, _LINKS_DESCRIBED = (20, 500), 2**21  # the fewest and most; in all of them


@dataclass(frozen=True, kw_only=True)
class Request:
    """The arguments of a model's ``links``."""

    top: int | None
    only: Any
    each: bool
    pairs: Any

    def __post_init__(self) -> None:
        check_counts(top=1 if self.top is None else self.top)
        if self.each and self.only is not None:
            raise InputError("Give --only for some nodes, or --each for all, not both.")
        if self.pairs is not None and (self.top or self.each or self.only is not None):
            raise InputError("--pairs scores all of its rows. Leave out --top, --only and --each.")


@dataclass(frozen=True, eq=False)
class Proposer:
    """A trained scorer on one graph. Its methods give a table in pieces.

    Attributes:
        named: The reasons in the user's words, if the model has some, in place of its factors.
    """

    description: Description
    network: PairNetwork
    data: GraphData
    named: Reasons | None = None

    def answer(
        self, request: Request, encoding: str | None
    ) -> tuple[Iterator[pd.DataFrame], tuple[str, ...]]:
        """Return the table, and notes."""
        data = self.data
        if request.pairs is not None:
            pairs, notes = read_pairs(request.pairs, data, self.description.schema, encoding)
            return self.given(pairs), (*data.notes, *notes)
        if request.each or request.only is not None:
            nodes = pd.unique(chosen_nodes(data, request.only).numpy())
            return self.best_of_each(nodes, request.top or _TOP_FOR_EACH), data.notes
        return self.best_overall(request.top or _TOP), data.notes

    @functools.cached_property
    def graph(self) -> VisibleGraph:
        return seen_by(
            self.network, self.data, self.description.schema, self.description.target.details
        )

    def best_overall(self, top: int) -> Iterator[pd.DataFrame]:
        links = self.graph.links
        keys, scores = np.empty(0, np.int64), np.empty(0, np.float32)
        for pairs in self._candidates(np.arange(links.nodes), -(-2 * top // links.nodes)):
            new = np.sort(links.keys_of(pairs))
            new = new[(np.diff(new, prepend=-1) > 0) & ~np.isin(new, keys)]
            keys = np.append(keys, new)
            scores = np.append(scores, self.graph.scores(self._scorer, links.pairs_of(new)))
            best = np.argsort(-scores, kind="stable")[:top]
            keys, scores = keys[best], scores[best]
        return self._tables(links.pairs_of(keys), scores)

    def best_of_each(self, nodes: Array, top: int) -> Iterator[pd.DataFrame]:
        places = np.empty(self.graph.links.nodes, np.int64)
        places[nodes] = np.arange(len(nodes))
        for pairs in self._candidates(nodes, top):
            scores = self.graph.scores(self._scorer, pairs)
            order = np.lexsort((-scores, places[pairs[0]]))
            owners = places[pairs[0, order]]
            best = order[np.arange(len(order)) - owners.searchsorted(owners) < top]
            yield from self._tables(pairs[:, best], scores[best])

    def given(self, pairs: Pairs) -> Iterator[pd.DataFrame]:
        """Score the pairs in their order. One that is linked is hidden while it is scored.

        Each hiding describes the whole graph anew. So in a large graph a link is hidden with a
        group of others, which the graph alone decides, and never the other rows.
        """
        links = self.graph.links
        linked = links.has(pairs)
        scores = np.empty(pairs.shape[1], np.float32)
        scores[~linked] = self.graph.scores(self._scorer, pairs[:, ~linked])
        count = np.clip(_LINKS_DESCRIBED // max(len(links), 1), *_HIDDEN_GROUPS)
        groups = links.hashes(links.directed).argsort().argsort() % count
        own = np.full(len(linked), -1)
        own[linked] = groups[links.places_of(pairs[:, linked])]
        for group in with_progress(np.unique(own[linked]), "Hiding links, group"):
            graph = replace(self.graph, links=links.where(groups != group))
            scorer = self.network.scorer(graph.nodes)
            scores[own == group] = graph.scores(scorer, pairs[:, own == group])
        table = pd.concat(self._tables(pairs, scores), ignore_index=True)
        table.loc[linked, "evidence"] = "already linked; " + table.loc[linked, "evidence"]
        table.loc[pairs[0] == pairs[1], ["score", "evidence"]] = 0, "the same node"
        yield table

    def _candidates(self, nodes: Array, top: int) -> Iterator[Pairs]:
        usual = max(_USUAL_CANDIDATES // max(len(nodes), 1), _FEWEST_CANDIDATES)
        count = min(max(usual, _CANDIDATES_FOR_EACH_ROW * top), self.graph.links.nodes)
        pieces = np.array_split(nodes, 1 + len(nodes) * count // _CANDIDATES_AT_ONCE)
        searched = with_progress(pieces, "Looking for links, part")
        return (candidates(self.graph, some, count) for some in searched)

    def _tables(self, pairs: Pairs, scores: Array) -> Iterator[pd.DataFrame]:
        ids, types, names = self.data.ids, self.data.types, self._names
        for rows in self.graph.chunks(pairs):
            ends = dict(zip(("source", "target"), pairs[:, rows], strict=True))
            reasons, evidence = self._writer.write(pairs[:, rows])
            columns = {end: ids[nodes] for end, nodes in ends.items()}
            columns |= {
                "score": link_probabilities(scores[rows], self.description.target.details),
                "reason": pd.array(reasons, TEXT),
                "evidence": pd.array(evidence, TEXT),
            }
            if types:
                columns |= {f"{end}_type": types.names_of(nodes) for end, nodes in ends.items()}
            if names is not None:
                columns |= {f"{end}_name": names[nodes] for end, nodes in ends.items()}
            yield pd.DataFrame(columns)

    @functools.cached_property
    def _scorer(self) -> Scorer:
        return self.network.scorer(self.graph.nodes)

    @functools.cached_property
    def _names(self) -> pd.Index | None:
        names = display_names(self.data)
        return None if names is None or names.equals(self.data.ids) else names

    @functools.cached_property
    def _writer(self) -> EvidenceWriter:
        names = self.data.ids if self._names is None else self._names
        if self.data.types:
            names = self.data.types.names_of(np.arange(len(names))) + " " + names
        schema = self.description.schema
        features = scaled_columns(own_features(self.data), self.network.scale.cpu().numpy())
        feature_names = np.empty(0, object)
        if features.shape[1]:
            feature_names = np.array(schema.feature_names(), object)[own_columns(schema)]
        reasons = self.named or self.network.reasons(self.graph.nodes)
        return EvidenceWriter(
            self.graph.links, reasons, as_arrow(names), features, as_arrow(feature_names)
        )
