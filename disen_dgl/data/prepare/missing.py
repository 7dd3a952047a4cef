"""Blanks the cells that stand for "unknown", and unifies the spellings of a class."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from disen_dgl.data.options import REGRESS, Options, flag_with
from disen_dgl.data.parsed_graph import UNLABELLED, Labels, ParsedGraph
from disen_dgl.data.prepare.ids import are_among
from disen_dgl.data.prepare.labels import label_columns
from disen_dgl.data.tables.table import as_text, listed, name_key, spelling_keys

_MARKS_OF_NONE = as_text(["NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "\\N", "?"])


def marks_of_none(values: pd.Index) -> list[str]:
    """Return the values that programs write for none. Among two-letter codes, NA is one of them."""
    found = list(values[are_among(values, _MARKS_OF_NONE)])
    if "NA" in found and len(values) > 1 and values.drop("NA").str.fullmatch("[A-Z]{2}").any():
        found.remove("NA")
    return found


def with_classes_tidied(parsed: ParsedGraph, options: Options) -> ParsedGraph:
    """Blank ``n/a`` among labels and factors, and take ``Sales`` and ``sales.`` as ``sales``.

    A model keeps what was replaced, and no more is replaced for it.
    """
    if (table := parsed.table) is None:
        return parsed
    spellings = dict(options.resolved.spellings or {})
    if not (options.for_model or options.earlier_rules or options.task == REGRESS):
        labels = label_columns(table, options) if options.wants_labels and not parsed.labels else []
        literal = table.find_all(options.categorical)
        for name in filter(None, [*labels, *(table.find([each]) for each in options.factors)]):
            if name not in literal and (found := _respellings(table.text(name))):
                spellings[name] = found
    for asked, replaced in spellings.items():
        if name := table.find([asked]) or "":
            table = table.with_columns({name: table.text(name).replace(replaced)})
            pairs = [
                f"{old!r} as {repr(new) if new else 'missing'}" for old, new in replaced.items()
            ]
            note = (
                f"Warning: in column {name!r}, took {', '.join(pairs[:8])}. To keep each as it is "
                f"written, pass {flag_with('categorical', name)}."
            )
            parsed = replace(parsed, table=table).with_notes(note)
    return parsed.with_choices(spellings=spellings or None)


def _respellings(cells: pd.Series) -> dict[str, str]:
    """Return what replaces each odd cell: a blank, or the commonest spelling."""
    counts = cells.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    found = dict.fromkeys(marks_of_none(counts.index), "")
    words = as_text(counts.index.drop(list(found)))
    words = words[words.str.contains(r"[^\d.]{3}")]  # codes such as Aa and aa may well differ
    usual = words.groupby(spelling_keys(words)).transform("first")
    return found | dict(zip(words[words != usual], usual[words != usual], strict=True))


def without_markers(parsed: ParsedGraph, options: Options) -> ParsedGraph:
    """Apply each marker of ``--missing``: VALUE to every column, COLUMN=VALUE to one."""
    for marker in options.resolved.missing:
        column, _, value = marker.rpartition("=")
        of_ends = column and marker in parsed.choices.missing_ends
        if not value or (of_ends and not (parsed.table and parsed.table.find([column]))):
            continue
        table = parsed.table
        labels = parsed.labels
        counts = {}
        pattern = rf"(?i){re.escape(value)}(?:\.0+)?"
        on_labels = not column or column.lower() == "label"
        if labels and on_labels and not labels.names:  # values to regress on
            marked = labels.values == pd.to_numeric(value, errors="coerce")
            labels = Labels(np.where(marked, np.nan, labels.values), ())
            counts["label"] = int(marked.sum())
        elif labels and on_labels and labels.values.ndim == 1:
            labels, counts["label"] = _without_class(labels, pattern)
        of_edges = parsed.choices.edge_label or ""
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
        if marker in parsed.choices.missing_ends and not any(counts.values()):
            continue
        where = listed(name for name, count in counts.items() if count)
        note = f"{sum(counts.values()):,} cell(s) hold {value!r}, and count as missing"
        note += f", in {where}." if where else "."
        parsed = replace(parsed, table=table, labels=labels).with_notes(note)
    return parsed


def _without_class(labels: Labels, pattern: str) -> tuple[Labels, int]:
    """Return the labels without the classes that match, and how many were blanked."""
    kept = np.array([not re.fullmatch(pattern, name) for name in labels.names], bool)
    numbers = np.append(np.where(kept, kept.cumsum() - 1, UNLABELLED), UNLABELLED)
    names = tuple(name for name, keep in zip(labels.names, kept, strict=True) if keep)
    return Labels(numbers[labels.values], names), int(np.append(~kept, False)[labels.values].sum())
