"""What a notebook shows of a graph or a result: a title, some sentences and small tables."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from disen_dgl.data.container import SPLIT_FIELDS, GraphData
from disen_dgl.data.summary import summarize
from disen_dgl.factors.neighbourhood import Neighbourhood
from disen_dgl.fitting.results import Result
from disen_dgl.models.evaluation import Evaluation
from disen_dgl.nodes.why.explanation import NodeExplanation, column_in_words
from disen_dgl.report.templates import number_in_words, template
from disen_dgl.selection.comparison import Comparison

_ROWS, _COLUMNS = 12, 8


class _Table(NamedTuple):
    """The column ``bars`` is drawn too, up to a ``scale`` or else to their largest."""

    title: str
    frame: pd.DataFrame
    bars: str = ""
    scale: float = 0


def _shown(title: str, lines: Sequence[str], *tables: _Table) -> str:
    kept = [table for table in tables if not table.frame.empty]
    return template("notebook.html").render(title=title, lines=lines, tables=kept, most=_ROWS)


@functools.singledispatch
def as_html(thing: object) -> str:
    raise TypeError(f"There is no display for a {type(thing).__name__}.")


@as_html.register
def _graph(data: GraphData) -> str:
    counts = summarize(data)
    names = ("features", "components", "isolated", "unlabelled", *SPLIT_FIELDS)
    sizes = {"classes": "class_sizes", "types": "node_types", "relations": "relations"}
    tables = [
        _Table(title, _largest_first(counts.get(key, {}), "count"), "count")
        for title, key in sizes.items()
    ]
    facts = pd.DataFrame({"count": {name.replace("_", " "): counts[name] for name in names}})
    title = f"{data.name}: {counts['nodes']:,} nodes and {counts['edges']:,} links"
    return _shown(
        title,
        [note for note in data.notes if note.startswith("Warning")],
        _Table("", facts),
        *tables,
    )


@as_html.register
def _result(result: Result) -> str:
    scores = {"valid": result.valid, "test": result.test, "a constant, on test": result.baseline}
    runs = f"{len(result.runs)} runs" if len(result.runs) > 1 else "One run"
    line = f"{runs} in {result.seconds:.1f} s."
    if len(result.runs) > 1:
        line += f" The test score's standard deviation is {result.test_std:.4f}."
    return _shown(
        f"Trained with the recipe {result.recipe}",
        [line],
        _Table("", pd.DataFrame({result.metric: scores}, dtype=float).dropna(), result.metric, 1),
        _Table("all test scores", pd.DataFrame({"score": result.scores})),
        _Table("lowest first", _largest_first(result.recall, "recall")[::-1], "recall", 1),
    )


@as_html.register
def _evaluation(found: Evaluation) -> str:
    scores = pd.DataFrame(found.scores).T
    scores.insert(0, found.unit, found.nodes["split"].value_counts())
    details = {name: each for name, each in found.details.items() if each.shape[1] <= _COLUMNS}
    tables = [
        _Table(name.replace("_", " "), each, "importance" if name == "importance" else "")
        for name, each in details.items()
        if name not in ("calibration", "confusion", "thresholds")
    ]
    line = (
        f"details has {', '.join(found.details)}, of the {' and '.join(found.judged)} {found.unit}."
    )
    return _shown("Evaluation", [line], _Table("split", scores), *tables)


@as_html.register
def _comparison(found: Comparison) -> str:
    table = _Table("model", found.table().dropna(axis=1, how="all"), "test", 1)
    return _shown(f"Models compared by {found.metric}", found.findings, table)


@as_html.register
def _prediction(why: NodeExplanation) -> str:
    if why.class_ is None:
        title = (
            f"{why.name}: {number_in_words(why.value)}, where {number_in_words(why.usual)} is usual"
        )
    else:
        title = f"{why.name}: {why.class_} at {why.value:.0%}, where {why.usual:.0%} is usual"
    lines = list(why.warnings)
    if why.flip:
        lines.append(f"Without its links to {', '.join(why.flip.names)}, it is {why.flip.label}.")
    columns, neighbours = (why.worth_naming(each, _ROWS) for each in (why.columns, why.neighbours))
    scale = max(map(abs, [*columns.effect, *neighbours.effect]), default=0)
    names = [*map(column_in_words, columns.name, columns.value)]
    return _shown(
        title,
        lines,
        _Table("its columns", columns[["effect"]].set_axis(names), "effect", scale),
        _Table("its links to", neighbours.set_index("name")[["effect"]], "effect", scale),
    )


@as_html.register
def _links(found: Neighbourhood) -> str:
    links = found.links.set_index("name")
    links["evidence"] = links.evidence.map("; ".join)
    tables = [
        _Table(str(reason), own[["probability", "evidence"]], "probability", 1)
        for reason, own in links.groupby("reason", observed=True)
    ]
    return _shown(f"The links of {found.name}, by reason", found.warnings, *tables[:_ROWS])


def _largest_first(values: dict[str, float], name: str) -> pd.DataFrame:
    return pd.DataFrame({name: values}).sort_values(name, ascending=False, kind="stable")
