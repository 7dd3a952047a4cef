"""``disen explain``."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from disen_dgl.cli import options
from disen_dgl.cli.output import check_outputs, write_output, write_page
from disen_dgl.cli.reading_flags import reads_graph

if TYPE_CHECKING:
    from disen_dgl.factors import Explanation


@reads_graph
def explain(
    model: options.ModelPath,
    graph: options.GraphName,
    reading: dict[str, Any],
    output: options.Output = None,
    report: options.Report = None,
    layer: Annotated[int, typer.Option(help="The routing layer, from 1.")] = 1,
    device: options.Device = None,
    raw: options.Raw = False,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Write each edge's factor and probabilities, and say whether they can be trusted."""
    from disen_dgl import explanation_page, factors, load_model
    from disen_dgl.factors.explanation import tables_of
    from disen_dgl.models.reading import read_for_model, read_with_any_labels
    from disen_dgl.models.trained import checked_device, description_of

    check_outputs(output, report, overwrite)
    trained = load_model(model)
    checked_device(trained, device)
    # The page describes each factor by its labels too.
    read = read_with_any_labels if report else read_for_model
    data = read(description_of(trained).schema, graph, **reading)
    found = factors.explain(trained, data, layer=layer, device=device)
    options.say([*data.notes, *(f"Warning: {each}" for each in found.warnings)])
    to_standard_output = not (output or report or as_json)
    if output or to_standard_output:
        tables = (table.set_index("source") for table in tables_of(found))
        write_output(tables, output, raw, overwrite)
    if report:
        write_page(explanation_page(found), report)
    findings = _findings(found)
    if as_json:
        print(json.dumps(findings))
    elif to_standard_output:
        options.say(_sentences(findings))
    else:
        print("\n".join(map(options.printable, _sentences(findings))))


def _findings(found: "Explanation") -> dict[str, Any]:
    from disen_dgl import factors
    from disen_dgl.data.container import provenance_of
    from disen_dgl.data.datasets.planted import NAMES

    agreement, benchmark = found.agreement, provenance_of(found.data).benchmark
    findings = {
        "edges": len(found.probabilities),
        "shares": found.shares.tolist(),
        "stability": agreement and agreement.overall,
        "stability_by_factor": agreement and agreement.by_channel.tolist(),
        "warnings": found.warnings,
    }
    if found.data.types:
        findings["relations"] = {name: list(row) for name, row in found.by_relation().iterrows()}
    if benchmark in NAMES:
        truth = factors.planted(NAMES[benchmark]).factors
        findings["edge_accuracy"] = factors.score(found.probabilities, truth).accuracy
    return findings


def _sentences(findings: dict[str, Any]) -> list[str]:
    lines, stabilities = [], findings["stability_by_factor"]
    for factor, share in enumerate(findings["shares"]):
        stability = f", stability {stabilities[factor]:.2f}" if stabilities else ""
        lines.append(f"factor {factor}: {share:.1%} of {findings['edges']:,} edges{stability}")
    if stabilities:
        lines.append(f"agreement between runs: {findings['stability']:.2f} (0 is chance)")
    if "relations" in findings:
        lines.append(
            "".join(f"{factor:>6}" for factor in range(len(findings["shares"]))) + "  factor"
        )
    for name, shares in findings.get("relations", {}).items():
        lines.append("".join(f"{share:>6.0%}" for share in shares) + f"  {name}")
    if "edge_accuracy" in findings:
        lines.append(f"edge accuracy against the planted factors: {findings['edge_accuracy']:.4f}")
    return lines
