"""``disen evaluate``."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from disen_dgl.cli import options
from disen_dgl.cli.output import check_outputs, write_output, write_page
from disen_dgl.cli.reading_flags import reads_labelled_graph
from disen_dgl.cli.saved_model import model_for

if TYPE_CHECKING:
    from disen_dgl.models.evaluation import Evaluation

_MOST_ROWS, _MOST_COLUMNS = 50, 12
_TITLES = {
    "classes": "Precision and recall",
    "confusion": "Confusion matrix",
    "calibration": "Calibration",
    "by_degree": "By degree",
    "thresholds": "Thresholds from validation",
    "importance": "Fall of the metric when an input is shuffled",
}
_WHOLE_TITLES = {"resource_allocation": "Resource allocation, on the same pairs"}


@reads_labelled_graph
def evaluate(
    model: options.ModelPath,
    graph: options.GraphName,
    reading: dict[str, Any],
    output: options.Output = None,
    report: options.Report = None,
    explained: Annotated[
        int, typer.Option(min=0, max=500, help="For how many nodes the page holds a why.")
    ] = 100,
    importance: Annotated[
        bool, typer.Option(help="For a model of nodes, measure what it relies on.")
    ] = True,
    device: options.Device = None,
    as_is: options.AsIs = False,
    raw: options.Raw = False,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Score a saved model on each split and on what is new, and show where it goes wrong."""
    check_outputs(output, report, overwrite)
    trained = model_for("evaluate", model)
    asked = {"importance": importance} if hasattr(trained, "why") else {}
    found = trained.evaluate(graph, device=device, as_is=as_is, **asked, **reading)
    options.say(found.nodes.attrs.pop("notes"))
    if output:
        write_output(found.nodes, output, raw, overwrite)
    if report:
        from disen_dgl import model_page

        page = model_page(
            trained, graph, found, explained=explained, device=device, as_is=as_is, **reading
        )
        write_page(page, report)
    print(json.dumps(_report(found)) if as_json else _summary(found))


def _report(found: "Evaluation") -> dict[str, Any]:
    keys = ("metric", "train", "valid", "test", "scores", "judged")
    return {
        **{key: getattr(found, key) for key in keys},
        found.unit: found.nodes["split"].value_counts().to_dict(),
        # Through pandas' own JSON, which has null for a score that is not defined.
        **{name: json.loads(each.to_json(orient="index")) for name, each in found.details.items()},
    }


def _summary(found: "Evaluation") -> str:
    import pandas as pd

    scores = pd.DataFrame(found.scores).T.rename_axis("split")
    scores.insert(0, found.unit, found.nodes["split"].value_counts())
    parts = [_shown(scores)]
    for name, table in found.details.items():
        title = f"{_TITLES.get(name, name)}, on the {' and '.join(found.judged)} {found.unit}"
        title = _WHOLE_TITLES.get(name, title)
        if name == "importance":
            parts.append(f"{title}:\n{_shown(table[:_MOST_ROWS])}{_reliance(table)}")
            continue
        fits = len(table) <= _MOST_ROWS and table.shape[1] <= _MOST_COLUMNS
        parts.append(
            f"{title}:\n{_shown(table)}" if fits else f"{title}: see --json, as it is large."
        )
    return "\n\n".join(parts)


def _reliance(table: Any) -> str:
    more = f"\nand {len(table) - _MOST_ROWS:,} more, which --json lists" * (len(table) > _MOST_ROWS)
    return more if table["clear"].any() else f"{more}\nNo input clearly helps, by itself."


def _shown(table: Any) -> str:
    table = table.map(lambda cell: options.printable(cell) if isinstance(cell, str) else cell)
    named = table.rename(index=options.printable, columns=options.printable)
    named = named.rename_axis(index=None, columns=table.index.name)
    return str(named.to_string(float_format="{:.4f}".format, na_rep="-"))
