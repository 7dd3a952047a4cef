"""``disen explain``."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from disen_dgl.cli import options
from disen_dgl.cli.output import check_outputs, write_output, write_page
from disen_dgl.cli.reading_flags import reads_graph
from disen_dgl.data.options import REGRESS
from disen_dgl.errors import InputError

if TYPE_CHECKING:
    from disen_dgl.factors import Explanation


@reads_graph
def explain(
    model: options.ModelPath,
    graph: options.GraphName,
    reading: dict[str, Any],
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="A .csv, .tsv, .parquet, .graphml or .gexf file."),
    ] = None,
    report: options.Report = None,
    layer: Annotated[int, typer.Option(help="The routing layer, from 1.")] = 1,
    device: options.Device = None,
    as_is: options.AsIs = False,
    raw: options.Raw = False,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Write each link's reason and probabilities, and say whether they can be trusted."""
    from disen_dgl import explanation_page, factors, load_model
    from disen_dgl.models.model import PredictsNodes
    from disen_dgl.models.reading import read_for_model, read_with_labels
    from disen_dgl.report.graph_files import GRAPH_SUFFIXES, write_graph

    as_graph = output is not None and output.suffix.lower() in GRAPH_SUFFIXES
    check_outputs(output, report, overwrite, as_table=not as_graph)
    trained = load_model(model)
    trained.checked_device(device)
    schema, task = trained.description.schema, trained.description.target.task
    data = None
    if report or as_graph or not as_json:  # the page, the summary and a graph file show labels
        with suppress(InputError):  # they may be absent
            values = REGRESS if as_graph and task == REGRESS else None
            data = read_with_labels(schema, graph, task=values, **reading)
    data = data or read_for_model(schema, graph, **reading)
    found = factors.explain(trained, data, layer=layer, device=device, as_is=as_is)
    options.say([*data.notes, *(f"Warning: {each}" for each in found.warnings)])
    to_standard_output = not (output or report or as_json)
    if output and as_graph:
        predictions = None
        if isinstance(trained, PredictsNodes):
            predictions = trained.predict(data, device=device, as_is=True)
        write_graph(found, output, predictions)
        options.say([f"Wrote {output}."])
    elif output or to_standard_output:
        tables = (table.set_index("source") for table in found.table_in_pieces())
        write_output(tables, output, raw, overwrite)
    if report:
        write_page(explanation_page(found), report)
    findings = _findings(found)
    if as_json:
        print(json.dumps(findings))
    elif to_standard_output:
        options.say(_sentences(found, findings))
    else:
        print("\n".join(map(options.printable, _sentences(found, findings))))


def _findings(found: "Explanation") -> dict[str, Any]:
    from disen_dgl import factors
    from disen_dgl.data.datasets.planted import NAMES

    agreement, benchmark = found.agreement, found.data.provenance.benchmark
    findings = {
        "edges": len(found.probabilities),
        "shares": found.shares.tolist(),
        "reasons": _shares_by_name(found),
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


def _shares_by_name(found: "Explanation") -> dict[str, float]:
    """Return each reason's share of the links, and that of any unexplained ones."""
    counts = found.reasons.value_counts()
    return {
        name: count / len(found.probabilities)
        for name, count in counts.items()
        if count or name in found.names
    }


def _sentences(found: "Explanation", findings: dict[str, Any]) -> list[str]:
    from disen_dgl.factors.descriptions import describe_factors
    from disen_dgl.links.evidence import UNEXPLAINED

    lines = []
    links = findings["edges"]
    for each in sorted(describe_factors(found), key=lambda each: -each.links):
        lines.append(f"{each.name}: {each.share:.1%} of {links:,} links. {each.verdict}")
        lines += [f"  {statement}" for statement in each.statements]
    if share := findings["reasons"].get(UNEXPLAINED):
        lines.append(f"{UNEXPLAINED}: {share:.1%} of {links:,} links, on which runs do not agree.")
    if found.agreement:
        lines.append(f"agreement between runs: {findings['stability']:.2f} (0 is chance)")
    if "relations" in findings:
        widths = [max(len(name), 4) + 2 for name in found.names]
        lines.append("".join(map(str.rjust, found.names, widths)) + "  relation")
        for relation, shares in findings["relations"].items():
            cells = (f"{share:.0%}" for share in shares)
            lines.append("".join(map(str.rjust, cells, widths)) + f"  {relation}")
    if "edge_accuracy" in findings:
        lines.append(f"edge accuracy against the planted factors: {findings['edge_accuracy']:.4f}")
    return lines
