"""``disen spectrum``."""

import json
import warnings
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from disen_dgl.cli import options
from disen_dgl.cli.output import check_outputs, write_output, write_page
from disen_dgl.cli.reading_flags import reads_graph


@reads_graph
def spectrum(
    graph: options.GraphName,
    reading: dict[str, Any],
    k: Annotated[int | None, typer.Option("-k", help="How many eigenpairs. Default: 16.")] = None,
    self_loops: Annotated[bool, typer.Option(help="Whether S has them.")] = True,
    clusters: Annotated[
        int | None, typer.Option(metavar="K", help="Also find this many spectral clusters.")
    ] = None,
    model: Annotated[Path | None, typer.Option(help="A saved model to compare with.")] = None,
    output: options.Output = None,
    report: options.Report = None,
    raw: options.Raw = False,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Say whether labels follow the graph, and where it divides, from its leading eigenvalues."""
    from disen_dgl import load, load_model, model_spectrum, spectral, spectrum_page
    from disen_dgl.models.reading import load_like_training
    from disen_dgl.report.spectrum_findings import findings, node_table, sentences

    check_outputs(output, report, overwrite)
    trained = load_model(model) if model else None
    read = partial(load_like_training, trained.description.schema) if trained else load
    data = read(graph, **reading)
    options.say(data.notes)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        analysis = spectral.analyze(data, k, self_loops, clusters=clusters)
    options.say(str(each.message) for each in caught)
    comparison = model_spectrum(trained, data, analysis) if trained else None

    if output:
        write_output(node_table(data, analysis), output, raw, overwrite)
    if report:
        write_page(spectrum_page(data, analysis, comparison), report)
    found = findings(data, analysis, comparison)
    if as_json:
        print(json.dumps(found))
    else:
        answers = [f"{answer['headline']} {answer['evidence']}" for answer in found["answers"]]
        lines = [*answers, "", *sentences(found)]
        print("\n".join(map(options.printable, lines)))
