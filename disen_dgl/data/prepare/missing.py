"""Blanks the cells and labels that hold a marker for "unknown", such as -1."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import UNLABELLED, Labels, ParsedGraph
from disen_dgl.data.tables.table import listed


def without_markers(parsed: ParsedGraph, options: Options) -> ParsedGraph:
    """Apply each marker of ``--missing``: VALUE to every node column, COLUMN=VALUE to one."""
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
            kept = np.array([not re.fullmatch(pattern, name) for name in labels.names], bool)
            numbers = np.append(np.where(kept, kept.cumsum() - 1, UNLABELLED), UNLABELLED)
            counts["label"] = int(np.append(~kept, False)[labels.values].sum())
            names = tuple(name for name, keep in zip(labels.names, kept, strict=True) if keep)
            labels = Labels(numbers[labels.values], names)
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
