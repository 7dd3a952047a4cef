"""Cleans a typed graph's edges, relation by relation, and gives each relation its reverse."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data import limits
from disen_dgl.data.adjacency import adjacency_from_ends
from disen_dgl.data.features.schema import RelationRule, relations_of
from disen_dgl.data.parsed_graph import ParsedGraph, ParsedTypes
from disen_dgl.data.prepare.edges import (
    Edges,
    distinct_edges,
    merged,
    report_cleaning,
    scaled_weights,
    typical_weight,
)
from disen_dgl.data.tables.table import listed
from disen_dgl.data.types import Relation, Types, split_typed_ids
from disen_dgl.errors import InputError


@dataclass(frozen=True, eq=False)
class _Pairs:
    """A relation's edges as ``source * nodes + target``, sorted and distinct."""

    keys: NDArray[Any]
    weights: Any  # an array, or None
    nodes: int

    def reversed(self) -> "_Pairs":
        sources, targets = np.divmod(self.keys, self.nodes)
        return _Pairs(*merged(targets * self.nodes + sources, self.weights, np.add), self.nodes)

    def joined(self, other: "_Pairs") -> "_Pairs":
        """Return the edges of both. Where both have one, the larger weight counts."""
        weights = None if self.weights is None else np.append(self.weights, other.weights)
        return _Pairs(*merged(np.append(self.keys, other.keys), weights, np.maximum), self.nodes)

    def where(self, kept: NDArray[Any]) -> "_Pairs":
        weights = None if self.weights is None else self.weights[kept]
        return _Pairs(self.keys[kept], weights, self.nodes)


@dataclass(frozen=True, eq=False)
class TypedEdges:
    edges: Edges
    types: Types
    rules: tuple[RelationRule, ...]
    model_weights: NDArray[np.float32]


def clean_relations(
    parsed: ParsedGraph,
    nodes: Mapping[str, range],
    directed: bool,
    rules: Sequence[RelationRule] | None,
) -> TypedEdges:
    """Clean each relation's edges. A model's ``rules`` reverse and number them as in training."""
    assert parsed.types is not None
    count = len(parsed.ids)
    found = {}
    duplicates = 0
    for relation, rows in _rows_by_relation(parsed, parsed.types, nodes).items():
        keys, weights, repeats = distinct_edges(parsed, rows)
        found[relation] = _Pairs(keys, weights, count)
        duplicates += repeats
    self_loops, notes = report_cleaning(parsed, duplicates)
    if rules is None:
        rules = _find_rules(found, directed)
        if added := [rule.reverse for rule in rules if rule.reverse and rule.reverse not in found]:
            notes.append(f"Added the reverse relation(s) {listed(added)}.")
    else:
        notes += _check_against_model(parsed.origin, found, rules)

    relations = relations_of(rules)
    nothing = _Pairs(np.empty(0, int), None, count)
    nothing = nothing if parsed.weights is None else replace(nothing, weights=np.empty(0))
    parts = [_listed_pairs(rule, found, nothing) for rule in rules]
    sizes = [len(part.keys) for part in parts]
    ends = np.stack(np.divmod(np.concatenate([nothing.keys, *(p.keys for p in parts)]), count))
    codes = np.repeat([relations.index(rule.relation) for rule in rules], sizes).astype(np.int64)
    weights = None if parsed.weights is None else np.concatenate([[], *(p.weights for p in parts)])
    scaled = np.concatenate([[], *map(_scaled, rules, parts)])
    if not directed:
        back = np.repeat([relations.index(rule.reverse or rule.relation) for rule in rules], sizes)
        ends = np.hstack([ends, ends[::-1]])
        codes = np.append(codes, back).astype(np.int64)
        weights = None if weights is None else np.tile(weights, 2)
        scaled = np.tile(scaled, 2)
    # A relation's edges into a node share one unit of weight, or dense ones would drown the rest.
    groups = pd.factorize(ends[1] * len(relations) + codes)[0]
    order = np.lexsort((codes, ends[1]))  # so that a sampler finds each relation's edges together
    adjacency = adjacency_from_ends(ends[0], ends[1], count, order)
    return TypedEdges(
        Edges(adjacency, weights, self_loops, duplicates, (*notes,)),
        Types(nodes, relations, codes),
        tuple(rules),
        (scaled / np.bincount(groups)[groups]).astype(np.float32),
    )


def with_relations_declared(parsed: ParsedGraph) -> ParsedGraph:
    """Return the graph so that it keeps its relations when their edges are taken away."""
    if not parsed.types:
        return parsed
    found = _rows_by_relation(parsed, parsed.types, split_typed_ids(parsed.ids)[0])
    return replace(parsed, types=replace(parsed.types, declared=tuple(found)))


def _rows_by_relation(
    parsed: ParsedGraph, typing: ParsedTypes, nodes: Mapping[str, range]
) -> dict[Relation, NDArray[Any]]:
    names = list(nodes)
    types = Types(nodes, (), np.empty(0))
    triples = pd.DataFrame(
        {0: types.codes_of(parsed.sources), 1: typing.edge_names, 2: types.codes_of(parsed.targets)}
    ).groupby([0, 1, 2])
    limits.check_limit(f"relations in {parsed.origin}", triples.ngroups, limits.RELATIONS)
    found = {
        Relation(names[source], typing.names[name], names[target]): rows
        for (source, name, target), rows in triples.indices.items()
    }
    return {each: found.get(each, np.empty(0, int)) for each in (*typing.declared, *sorted(found))}


def _find_rules(found: Mapping[Relation, _Pairs], directed: bool) -> list[RelationRule]:
    """Pair each relation with one that has exactly its edges reversed, or else with a new one."""
    rules: list[RelationRule] = []
    taken: set[Relation] = set()
    for relation, pairs in found.items():
        if relation in taken:
            continue
        typical = None if pairs.weights is None else typical_weight(pairs.weights)
        reverse = None
        if not directed:
            back = pairs.reversed().keys
            reverses = (
                other
                for other in dict.fromkeys([relation, *found])
                if (other.target, other.source) == (relation.source, relation.target)
                and other not in taken
                and len(back)
                and np.array_equal(found[other].keys, back)
            )
            reverse = next(reverses, None) or _new_reverse(relation, {*found, *taken})
            taken.update((relation, reverse))
        rules.append(RelationRule(relation, reverse, typical))
    return rules


def _new_reverse(relation: Relation, used: set[Relation]) -> Relation:
    reverse = Relation(relation.target, f"rev_{relation.name}", relation.source)
    while reverse in used:
        reverse = reverse._replace(name=f"{reverse.name}_")
    return reverse


def _check_against_model(
    origin: str, found: Mapping[Relation, _Pairs], rules: Sequence[RelationRule]
) -> list[str]:
    known = relations_of(rules)
    new = [
        relation for relation, pairs in found.items() if relation not in known and len(pairs.keys)
    ]
    if new:
        raise InputError(
            f"{origin} has the relation(s) {listed(new)}, which the model was not trained on. "
            f"It knows {listed(known)}."
        )
    missing = [r.relation for r in rules if r.relation not in found and r.reverse not in found]
    notes = []
    if missing:
        notes.append(f"Warning: {origin} lacks the model's relation(s) {listed(missing)}.")
    weighted = any(rule.typical_weight for rule in rules)
    if weighted and any(pairs.weights is None for pairs in found.values()):
        notes.append("Warning: the model was trained with edge weights, and this graph has none.")
    return notes


def _listed_pairs(rule: RelationRule, found: Mapping[Relation, _Pairs], nothing: _Pairs) -> _Pairs:
    """Return a relation's links once each: one direction, if it is its own reverse."""
    pairs = found.get(rule.relation, nothing)
    if rule.reverse and rule.reverse in found:
        pairs = pairs.joined(found[rule.reverse].reversed())
    if rule.reverse == rule.relation:
        return pairs.where(pairs.keys // pairs.nodes < pairs.keys % pairs.nodes)
    return pairs


def _scaled(rule: RelationRule, pairs: _Pairs) -> NDArray[Any]:
    if rule.typical_weight is None or pairs.weights is None:
        return np.ones(len(pairs.keys))
    return scaled_weights(pairs.weights, rule.typical_weight)
