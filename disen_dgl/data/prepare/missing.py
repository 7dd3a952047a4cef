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
    for asked, changes in spellings.items():
        if column := table.find([asked]):
            table = table.with_columns({column: table.text(column).replace(changes)})
            pairs = [
                f"{old!r} as {repr(new) if new else 'missing'}" for old, new in changes.items()
            ]
            parsed = parsed.with_notes(
                f"Warning: in column {column!r}, took {', '.join(pairs[:8])}. To keep each as it "
                f"is written, pass {flag_with('categorical', column)}."
            )
    return replace(parsed, table=table).with_choices(spellings=spellings or None)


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
        of_ends = marker in parsed.choices.missing_ends
        if not value or (column and of_ends and not (parsed.table and parsed.table.find([column]))):
            continue
        # Only a column that a model remembers may be absent.
        parsed, counts = _blanked(parsed, column, value, required=bool(options.missing))
        where = listed(name for name, count in counts.items() if count)
        if where or not of_ends:
            note = f"{sum(counts.values()):,} cell(s) hold {value!r}, and count as missing"
            parsed = parsed.with_notes(f"{note}, in {where}." if where else f"{note}.")
    return parsed


def _blanked(
    parsed: ParsedGraph, column: str, value: str, required: bool
) -> tuple[ParsedGraph, dict[str, int]]:
    """Return the graph without a value, in one column or in all, and the counts by column."""
    table, labels, edge_labels = parsed.table, parsed.labels, parsed.edge_labels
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
    if edge_labels and name_key(column) in ("", name_key(of_edges)):
        edge_labels, counts[of_edges] = _without_class(edge_labels, pattern)
    if table:
        if column and required and not counts:
            table.column(column, "--missing")  # which raises the usual error
        blanked = {}
        for name in table.find_all([column]) if column else table.names:
            marked = table.text(name).str.fullmatch(pattern).to_numpy(bool)
            blanked[name] = table.frame[name].mask(marked)
            counts[name] = int(marked.sum())
        table = table.with_columns(blanked)
    return replace(parsed, table=table, labels=labels, edge_labels=edge_labels), counts


def _without_class(labels: Labels, pattern: str) -> tuple[Labels, int]:
    """Return the labels without the classes that match, and how many were blanked."""
    kept = np.array([not re.fullmatch(pattern, name) for name in labels.names], bool)
    numbers = np.append(np.where(kept, kept.cumsum() - 1, UNLABELLED), UNLABELLED)
    names = tuple(name for name, keep in zip(labels.names, kept, strict=True) if keep)
    return Labels(numbers[labels.values], names), int(np.append(~kept, False)[labels.values].sum())
