"""Cross-validation: splits that take turns to test on each labelled node, or on each link."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from disen_dgl.data.container import SPLIT_FIELDS, GraphData, with_fields
from disen_dgl.data.parsed_graph import Labels
from disen_dgl.data.prepare import splits
from disen_dgl.data.prepare.ids import id_hashes
from disen_dgl.data.prepare.labels import labelled, with_test_classes_last
from disen_dgl.data.tensors import array_of
from disen_dgl.errors import InputError, check_counts


def folds(data: GraphData, k: int) -> list[GraphData]:
    """Return the graph with each of k splits. Every labelled node is a test node in one."""
    check_counts(2, folds=k)
    return [with_fold(data, k, number) for number in range(k)]


def link_folds(data: GraphData, k: int) -> Iterator[GraphData]:
    """Yield the graph as if it had been loaded with ``task="links"`` and each of k folds."""
    check_counts(2, folds=k)
    own = data.provenance
    for number in range(k):
        choices = replace(own.schema.choices, link_folds=k, link_fold=number)
        schema = replace(own.schema, choices=choices)
        yield with_fields(data, provenance=replace(own, schema=schema))


def with_fold(data: GraphData, k: int, number: int) -> GraphData:
    """Return the graph with one of k splits."""
    values = array_of(data, "labels")
    nodes = np.flatnonzero(labelled(values))
    if len(nodes) < k:
        raise InputError(f"{data.name} has {len(nodes):,} labelled nodes: too few for {k} folds.")
    if data.schema.earlier_rules:
        ids = None
        tests = np.zeros(len(nodes), bool)
        tests[splits.shuffled_by_stratum(splits.strata_of(values[nodes]))[number::k]] = True
    else:
        ids = data.node_keys
        tests = splits.positions_of(id_hashes(ids[nodes]), np.arange(k) / k) * k // 1 == number
    # Validation takes as many nodes as a fold has, but no more than a quarter of the rest.
    train_share = max(1 - 1 / (k - 1), splits.TRAIN_SHARE_OF_GIVEN)
    split = splits.split_by_ids(values, nodes[~tests], ids, train_share, 1)
    split = split._replace(test=nodes[tests])
    labels = with_test_classes_last(Labels(values, data.class_names), split)
    return with_fields(
        data,
        labels=labels.values,
        class_names=labels.names,
        **dict(zip(SPLIT_FIELDS, split, strict=True)),
    )
