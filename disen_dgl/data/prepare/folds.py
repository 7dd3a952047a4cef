"""Cross-validation: splits that take turns to test on each labelled node."""

import numpy as np

from disen_dgl.data.container import SPLIT_FIELDS, GraphData, with_fields
from disen_dgl.data.parsed_graph import Labels
from disen_dgl.data.prepare import splits
from disen_dgl.data.prepare.labels import labelled, with_test_classes_last
from disen_dgl.data.tensors import array_of
from disen_dgl.errors import InputError, check_counts


def folds(data: GraphData, k: int) -> list[GraphData]:
    """Return the graph with each of k splits. Every labelled node is a test node in one."""
    check_counts(2, folds=k)
    return [with_fold(data, k, number) for number in range(k)]


def with_fold(data: GraphData, k: int, number: int) -> GraphData:
    """Return the graph with one of k splits. The folds share each class evenly."""
    check_counts(2, folds=k)
    if not 0 <= number < k:
        raise InputError(f"With --folds {k}, --fold must be from 0 to {k - 1}, not {number}.")
    values = array_of(data, "labels")
    nodes = np.flatnonzero(labelled(values))
    if len(nodes) < k:
        raise InputError(f"{data.name} has {len(nodes):,} labelled nodes: too few for {k} folds.")
    tests = np.zeros(len(nodes), bool)
    tests[splits.shuffled_by_stratum(splits.strata_of(values[nodes]))[number::k]] = True
    # Validation takes as many nodes as a fold has, but no more than a quarter of the rest.
    train_share = max(1 - 1 / (k - 1), splits.TRAIN_SHARE_OF_GIVEN)
    split = splits.stratified_split(values, nodes[~tests], train_share, 1)
    split = split._replace(test=nodes[tests])
    labels = with_test_classes_last(Labels(values, data.class_names), split)
    return with_fields(
        data,
        labels=labels.values,
        class_names=labels.names,
        **dict(zip(SPLIT_FIELDS, split, strict=True)),
    )
