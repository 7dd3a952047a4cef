"""``disen why``."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from disen_dgl.cli import options
from disen_dgl.cli.reading_flags import reads_graph
from disen_dgl.errors import InputError

if TYPE_CHECKING:
    from disen_dgl.factors.neighbourhood import Neighbourhood
    from disen_dgl.nodes.why.explanation import NodeExplanation

_SHOWN = 50  # links of each reason
_NAMED = 8  # columns, and neighbours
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
    class_: Annotated[
        str | None, typer.Option("--class", help="Ask about this class, not the predicted one.")
    ] = None,
    device: options.Device = None,
    as_is: options.AsIs = False,
    as_json: options.AsJson = False,
) -> None:
    """Say what moved a node's prediction, or give the reasons for its links."""
    from disen_dgl import factors, load_model
    from disen_dgl.nodes.model import NodeModel

    trained, asked = load_model(model), {"device": device, "as_is": as_is, **reading}
    report: dict[str, Any] = {"warnings": ()}
    notes, lines = list[str](), list[str]()
    of_prediction = isinstance(trained, NodeModel) and other is None
    has_reasons = bool(trained.settings.link_loss)
    if class_ is not None and not of_prediction:
        raise InputError("--class asks about one node's prediction, by a model of classes.")
    if not of_prediction or has_reasons:
        found = factors.why(trained, graph, node, other, **asked)
        report = {name: getattr(found, name) for name in ("id", "name", "prediction", "warnings")}
        report["links"] = json.loads(found.links.to_json(orient="records"))
        notes, lines = [*found.notes], [*_links_lines(found, one_link=other is not None)]
        if isinstance(trained, NodeModel):
            lines += ["", "This is what linked nodes have in common, not what the prediction used."]
        # A type of node that has no labels has no prediction to explain.
        of_prediction &= found.prediction is not None
    if of_prediction:
        assert isinstance(trained, NodeModel)
        answer = trained.why(graph, node, class_=class_, **asked)
        report |= answer.to_dict() | {"warnings": (*answer.warnings, *report["warnings"])}
        notes, lines = [*notes, *answer.notes], [*_prediction_lines(answer), *lines]
    options.say([*dict.fromkeys(notes), *(f"Warning: {each}" for each in report["warnings"])])
    if as_json:
        print(json.dumps(report))
        return
    head = [_titled(report["name"], report["id"])]
    if report["prediction"]:
        head.append(f"Prediction: {', '.join(_predicted(report['prediction']))}")
    print("\n".join(map(options.printable, head + lines)))


def _prediction_lines(found: "NodeExplanation") -> Iterator[str]:
    from disen_dgl.nodes.why.explanation import STRONGEST, about_neighbour, column_in_words

    signed, together = found.signed, found.together
    if found.class_ is None:
        yield f"The usual value is {found.usual:,.6g}. An effect is what a thing adds to the value."
    else:
        yield (
            f"The probability of {found.class_} is {found.value:.3f}, and usually "
            f"{found.usual:.3f}. An effect is what a thing adds to it."
        )

    def heading(title: str, table: Any, kind: str) -> list[str]:
        title += f", together {signed(together[kind])}"
        if len(table) > (count := min(sum(table.effect > 0), STRONGEST)) > 1:
            title += f"; the first {count} together {signed(together[f'strongest_{kind}'])}"
        faint = ["  None has an effect to speak of."] if found.worth_naming(table, 1).empty else []
        return ["", f"{title}:", *faint]

    if len(found.columns):
        yield from heading("Its own columns", found.columns, "columns")
        for name, value, effect in found.worth_naming(found.columns, _NAMED).to_numpy():
            yield f"  {signed(effect):>8}  {column_in_words(name, value)}"
    if not (count := len(found.neighbours)):
        yield from ["", "It has no links."]
        return
    yield from heading(f"Its {count:,} neighbour{'s' * (count > 1)}", found.neighbours, "links")
    for each in found.worth_naming(found.neighbours, _NAMED).to_dict("records"):
        about = about_neighbour(each["label"], each["link"])
        link = f" ({about})" if about else ""
        alone = (
            f", alone {signed(each['alone'])}" if abs(each["alone"] - each["effect"]) > 0 else ""
        )
        yield f"  {signed(each['effect']):>8}  {_titled(each['name'], each['id'])}{link}{alone}"
        parts = found.worth_naming(found.through[found.through.id == each["id"]], STRONGEST)
        for _, part, name, value, effect in parts.to_numpy():
            what = "the link's columns" if part == "link" else f"its {column_in_words(name, value)}"
            yield f"{'':12}{signed(effect)} by {what}"
    if together["labels"]:
        yield f"Known labels, near and far, together: {signed(together['labels'])}"
    if found.flip:
        names = ", ".join(map(_titled, found.flip.names, found.flip.ids))
        links = "links" if len(found.flip.ids) > 1 else "link"
        yield from ["", f"Without its {links} to {names}, the label would be {found.flip.label}."]


def _links_lines(found: "Neighbourhood", one_link: bool) -> Iterator[str]:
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
        if evidence:
            yield f"        {evidence}"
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
