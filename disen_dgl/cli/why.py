"""``disen why``."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from disen_dgl.cli import options
from disen_dgl.cli.reading_flags import reads_graph

if TYPE_CHECKING:
    from disen_dgl.factors.neighbourhood import Neighbourhood

_SHOWN = 50  # links of each reason
_GUESS = 0.6  # as on the page


@reads_graph
def why(
    model: options.ModelPath,
    graph: options.GraphName,
    node: Annotated[str, typer.Argument(metavar="ID", help="A node's id or name.")],
    reading: dict[str, Any],
    other: Annotated[
        str | None, typer.Argument(metavar="OTHER_ID", help="Explain only the link to this node.")
    ] = None,
    device: options.Device = None,
    as_is: options.AsIs = False,
    as_json: options.AsJson = False,
) -> None:
    """Show a node's prediction, and its neighbours by reason, with evidence."""
    from disen_dgl import factors, load_model

    found = factors.why(
        load_model(model), graph, node, other, device=device, as_is=as_is, **reading
    )
    options.say([*found.notes, *(f"Warning: {each}" for each in found.warnings)])
    if as_json:
        about = {name: getattr(found, name) for name in ("id", "name", "prediction", "warnings")}
        print(json.dumps(about | {"links": json.loads(found.links.to_json(orient="records"))}))
    else:
        print("\n".join(map(options.printable, _lines(found, one_link=other is not None))))


def _lines(found: "Neighbourhood", one_link: bool) -> Iterator[str]:
    yield _titled(found.name, found.id)
    if found.prediction:
        yield f"Prediction: {', '.join(_predicted(found.prediction))}"
    if found.links.empty:
        yield "It has no links."
    for reason, links in found.links.groupby("reason", observed=True):
        yield ""
        yield f"{reason}: {len(links):,} link{'s' * (len(links) > 1)}"
        for link in links[:_SHOWN].fillna({"probability": 0}).to_dict("records"):
            yield from _link_lines(link, one_link)
        if len(links) > _SHOWN:
            yield f"  and {len(links) - _SHOWN:,} more, which --json lists"


def _link_lines(link: dict[str, Any], in_full: bool) -> Iterator[str]:
    probability = link["probability"]
    words = [link.get("relation"), link.get("direction"), _titled(link["name"], link["id"])]
    words.append("(a guess)" if 0 < probability < _GUESS else None)
    yield f"  {f'{probability:.0%}' if probability else '':>4}  {' '.join(filter(None, words))}"
    for evidence in link["evidence"] if in_full else ["; ".join(link["evidence"])]:
        yield from [f"        {evidence}"] * bool(evidence)
    if in_full:
        ranked = sorted(link["probabilities"].items(), key=lambda each: -each[1])
        yield f"Probabilities: {', '.join(f'{name} {p:.0%}' for name, p in ranked)}"


def _titled(name: str, id: str) -> str:
    return name if name == id or name.startswith(f"{id} (") else f"{name} [{id}]"


def _predicted(prediction: dict[str, Any]) -> Iterator[str]:
    """Yield each predicted value, with its confidence if it has one."""
    for name, value in prediction.items():
        sure = prediction.get("confidence" if name == "label" else f"{name}_confidence")
        if sure is not None:
            yield f"{name} {value} ({sure:.0%})"
        elif not name.endswith("confidence"):
            yield f"{name} {value:.6g}" if isinstance(value, float) else f"{name} {value}"
