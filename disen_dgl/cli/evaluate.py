"""``disen evaluate``."""

import json
from typing import TYPE_CHECKING, Any

from disen_dgl.cli import options
from disen_dgl.cli.output import check_outputs, write_output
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
}
_WHOLE_TITLES = {"resource_allocation": "Resource allocation, on the same pairs"}


@reads_labelled_graph
def evaluate(
    model: options.ModelPath,
    graph: options.GraphName,
    reading: dict[str, Any],
    output: options.Output = None,
    device: options.Device = None,
    as_is: options.AsIs = False,
    raw: options.Raw = False,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Score a saved model on each split and on what is new, and show where it goes wrong."""
    check_outputs(output, None, overwrite)
    found = model_for("evaluate", model).evaluate(graph, device=device, as_is=as_is, **reading)
    options.say(found.nodes.attrs.pop("notes"))
    if output:
        write_output(found.nodes, output, raw, overwrite)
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
        fits = len(table) <= _MOST_ROWS and table.shape[1] <= _MOST_COLUMNS
        parts.append(
            f"{title}:\n{_shown(table)}" if fits else f"{title}: see --json, as it is large."
        )
    return "\n\n".join(parts)


def _shown(table: Any) -> str:
    named = table.rename(index=options.printable, columns=options.printable)
    named = named.rename_axis(index=None, columns=table.index.name)
    return str(named.to_string(float_format="{:.4f}".format, na_rep="-"))
