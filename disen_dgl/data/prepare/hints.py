"""Makes a graph's hints from its columns: factors, example edges and the links' times."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data import limits
from disen_dgl.data.link_hints import EdgeExamples, Hints, LinkTimes, link_keys
from disen_dgl.data.options import LINKS, Options
from disen_dgl.data.parsed_graph import UNLABELLED, ParsedGraph
from disen_dgl.data.prepare.edges import merged
from disen_dgl.data.prepare.labels import marker_warnings
from disen_dgl.data.prepare.splits import checked_shares
from disen_dgl.data.tables.numbers import as_categorical
from disen_dgl.data.tables.table import listed, name_key, spelling_warning
from disen_dgl.errors import InputError

_FEW_NODES = 50  # with no more filled in, each may well have a value of its own


def find_hints(parsed: ParsedGraph, options: Options, directed: bool) -> tuple[Hints, list[str]]:
    """Return the hints, and notes. Those that only a model remembers may be absent or blank."""
    factors, notes = find_factors(parsed, options)
    examples, on_examples = _examples(parsed, options, directed)
    times, on_times = _times(parsed, options, directed)
    sides = _sides(parsed) if options.wants_links else None
    return Hints(factors, examples, times, sides=sides), notes + on_examples + on_times


def with_choices_of_hints(parsed: ParsedGraph, hints: Hints, options: Options) -> ParsedGraph:
    """Add what a model must remember, beyond the columns that the reader chose."""
    resolved = options.resolved
    parsed = parsed.with_choices(
        factors=None if hints.factors is None else tuple(hints.factors),
        ignore=resolved.ignore,
        only_shown=resolved.only_shown,
        earlier_rules=options.earlier_rules,
    )
    if not options.wants_links:
        return parsed
    return parsed.with_choices(
        task=LINKS,
        link_shares=_link_shares(options.shares) if options.shares else resolved.link_shares,
        link_folds=resolved.link_folds,
        link_fold=resolved.link_fold,
    )


def _link_shares(given: tuple[str, ...]) -> tuple[float, ...]:
    train, of_rest = checked_shares(given)
    if of_rest == 1:
        raise InputError("--task links needs links to test on, so the last share cannot be 0.")
    shares = np.array([train, (1 - train) * of_rest, (1 - train) * (1 - of_rest)])
    return tuple(shares.round(12).tolist())


def find_factors(parsed: ParsedGraph, options: Options) -> tuple[pd.DataFrame | None, list[str]]:
    columns: dict[str, pd.Categorical] = {}
    notes: list[str] = []
    for asked in options.resolved.factors:
        name, values = _factor(parsed, asked, required=bool(options.factors))
        if values is None or not len(values.categories):
            if options.factors:
                raise InputError(
                    f"Column {name!r} is blank for every node, so it can name no factor. Fill in "
                    "some cells, or leave it out of --factors."
                )
            notes.append(f"The model's factor {name!r} is known for no node of this graph.")
            continue
        if name in columns:
            raise InputError(f"--factors names the column {name!r} twice. Give it once.")
        known = int(values.notna().sum())
        kinds = values.categories
        limits.check_limit(f"categories in column {name!r}", len(kinds), limits.CATEGORIES)
        if options.factors and len(kinds) == known > _FEW_NODES:
            raise InputError(
                f"No two nodes share a value of column {name!r}, so it can explain no link. "
                "Leave it out of --factors."
            )
        columns[name if options.factors else asked] = values
        notes.append(
            f"Factor {name!r} has {len(kinds):,} value(s), and is known for {known:,} of "
            f"{len(values):,} nodes."
        )
        notes += marker_warnings(name, kinds, "value") + spelling_warning("values", kinds)
    return pd.DataFrame(columns) if columns else None, notes


def _factor(parsed: ParsedGraph, asked: str, required: bool) -> tuple[str, pd.Categorical | None]:
    table = parsed.table
    if table and (name := table.find([asked])):
        return name, as_categorical(table.text(name))
    if name_key(asked) == "label" and (label := parsed.own_classes) is not None:
        return "label", label
    if required and table:
        table.column(asked, "--factors")  # which raises the usual error
    if required:
        raise InputError("--factors names columns of a node table: pass --nodes too.")
    return asked, None


def _examples(
    parsed: ParsedGraph, options: Options, directed: bool
) -> tuple[EdgeExamples | None, list[str]]:
    if parsed.edge_labels is None:
        return None, []
    column = parsed.choices.edge_label or ""
    nodes = len(parsed.ids)
    named = parsed.edge_labels.values != UNLABELLED
    loops = parsed.sources == parsed.targets
    kept = named & ~loops
    if not kept.any():
        if options.edge_label:
            raise InputError(
                f"{parsed.origin}: column {column!r} is blank for every edge between two nodes. "
                "Fill in some cells, or leave out --edge-label."
            )
        return None, []
    used, codes = np.unique(parsed.edge_labels.values[kept], return_inverse=True)
    limits.check_limit(f"names in column {column!r}", len(used), limits.RELATIONS)
    names = tuple(parsed.edge_labels.names[each] for each in used)
    keys = link_keys(parsed.sources[kept], parsed.targets[kept], nodes, directed)
    keys, codes = np.divmod(merged(keys * len(names) + codes, None, np.add)[0], len(names))

    links, counts = np.unique(keys, return_counts=True)
    notes = [f"Column {column!r} gives {len(links):,} link(s) a name: {listed(names)}."]
    if several := np.sum(counts > 1):
        notes[0] += f" {several:,} have several."
    if dropped := int(np.sum(named & loops)):
        notes.append(f"{dropped:,} row(s) with a name are self-loops, and so are no examples.")
    notes += marker_warnings(column, names, "name") + spelling_warning("names", names)
    return EdgeExamples(np.stack(np.divmod(keys, nodes)), codes, names), notes


def _times(
    parsed: ParsedGraph, options: Options, directed: bool
) -> tuple[LinkTimes | None, list[str]]:
    if parsed.times is None:
        return None, []
    column = parsed.choices.link_time
    kept = parsed.sources != parsed.targets
    if np.isnan(parsed.times[kept]).all():
        if options.split_by:
            raise InputError(
                f"{parsed.origin}: column {column!r} gives no link a time. Leave out --split-by."
            )
        return None, []
    keys = link_keys(parsed.sources[kept], parsed.targets[kept], len(parsed.ids), directed)
    times = LinkTimes(*merged(keys, parsed.times[kept], np.fmin))
    if untimed := np.isnan(times.times).sum():
        return times, [f"{untimed:,} link(s) have no time in column {column!r}."]
    return times, []


def _sides(parsed: ParsedGraph) -> NDArray[np.bool_] | None:
    is_target = np.zeros(len(parsed.ids), bool)
    is_target[parsed.targets] = True
    return None if is_target[parsed.sources].any() else is_target
