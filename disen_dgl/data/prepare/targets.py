"""Finds what a model is to learn: the labels, and the split of the labelled nodes."""

from dataclasses import replace

import numpy as np

from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import UNLABELLED, Labels, ParsedGraph, Split
from disen_dgl.data.prepare import splits
from disen_dgl.data.prepare.labels import (
    label_columns,
    labelled,
    labels_from_columns,
    with_test_classes_last,
)
from disen_dgl.errors import InputError


def with_labels(parsed: ParsedGraph, options: Options) -> tuple[ParsedGraph, dict[str, list[str]]]:
    """Return the graph with its table's labels and split, and the columns that those took."""
    table = parsed.table
    if table is None:
        if options.split or (options.label and "label" not in parsed.columns):
            flag = "--split" if options.split else "--label"
            raise InputError(f"{flag} names a column of a node table: pass --nodes too.")
        return parsed, {}
    taken: dict[str, list[str]] = {}
    split = table.column(options.split, "--split") if options.split else table.find(["split"])
    other_uses = (*options.ignore, *options.categorical, *options.label)
    if split and (options.split or split not in [table.find([name]) for name in other_uses]):
        taken["split"] = [split]
        parsed = replace(parsed, split=splits.split_from_column(table, split))
    names = label_columns(table, options)
    if names:
        taken["label"] = names
        held_out = parsed.split.test if parsed.split else np.empty(0, int)
        labels, notes = labels_from_columns(table, names, held_out)
        used = {**parsed.columns, "label": names[0]} if len(names) == 1 else parsed.columns
        parsed = replace(parsed, labels=labels, columns=used, notes=(*parsed.notes, *notes))
    return parsed, taken


def labels_and_split(parsed: ParsedGraph) -> tuple[Labels, Split, list[str]]:
    """Return the labels, the split that came with them or else a seeded one, and notes."""
    if parsed.labels is None:
        nobody = np.empty(0, np.int64)
        return Labels(np.full(len(parsed.ids), UNLABELLED), ()), Split(nobody, nobody, nobody), []
    values, notes = parsed.labels.values, list[str]()
    if parsed.split is None:
        split = splits.stratified_split(values, labelled(values).nonzero()[0], splits.TRAIN_SHARE)
    else:
        # With several labels, a node that a split names may rightly have none.
        usable = labelled(values) | (values.ndim == 2 and parsed.table is None)
        split, notes = splits.completed(parsed.split, values, usable)
    return with_test_classes_last(parsed.labels, split), split, notes
