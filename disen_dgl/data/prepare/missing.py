"""Blanks the cells and labels that hold a marker for "unknown", such as -1."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import UNLABELLED, Labels, ParsedGraph
from disen_dgl.data.tables.table import listed, name_key


def without_markers(parsed: ParsedGraph, options: Options) -> ParsedGraph:
    """Apply each marker of ``--missing``: VALUE to every column, COLUMN=VALUE to one."""
    for marker in options.missing or options.remembered.get("missing", ()):
        column, _, value = marker.rpartition("=")
        table, labels, counts = parsed.table, parsed.labels, {}
        pattern = rf"(?i){re.escape(value)}(?:\.0+)?"
        on_labels = not column or column.lower() == "label"
        if labels and on_labels and not labels.names:  # values to regress on
            marked = labels.values == pd.to_numeric(value, errors="coerce")
            labels, counts["label"] = (
                Labels(np.where(marked, np.nan, labels.values), ()),
                int(marked.sum()),
            )
        elif labels and on_labels and labels.values.ndim == 1:
            labels, counts["label"] = _without_class(labels, pattern)
        of_edges = parsed.columns.get("edge_label", "")
        if parsed.edge_labels and name_key(column) in ("", name_key(of_edges)):
            edge_labels, counts[of_edges] = _without_class(parsed.edge_labels, pattern)
            parsed = replace(parsed, edge_labels=edge_labels)
        if table:
            if column and options.missing and not counts:  # a model's column may be absent now
                table.column(column, "--missing")
            frame = table.frame.copy(deep=False)
            for name in filter(None, [table.find([column])] if column else table.names):
                marked = table.text(name).str.fullmatch(pattern).to_numpy(bool)
                frame[name], counts[name] = frame[name].mask(marked), int(marked.sum())
            table = replace(table, frame=frame)
        where = listed(name for name, count in counts.items() if count)
        note = f"{sum(counts.values()):,} cell(s) hold {value!r}, and count as missing"
        note += f", in {where}." if where else "."
        parsed = replace(parsed, table=table, labels=labels, notes=(*parsed.notes, note))
    return parsed


def _without_class(labels: Labels, pattern: str) -> tuple[Labels, int]:
    """Return the labels without the classes that match, and how many were blanked."""
    kept = np.array([not re.fullmatch(pattern, name) for name in labels.names], bool)
    numbers = np.append(np.where(kept, kept.cumsum() - 1, UNLABELLED), UNLABELLED)
    names = tuple(name for name, keep in zip(labels.names, kept, strict=True) if keep)
    return Labels(numbers[labels.values], names), int(np.append(~kept, False)[labels.values].sum())
