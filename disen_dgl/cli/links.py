"""``disen links``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from disen_dgl.cli import options
from disen_dgl.cli.output import check_outputs, chosen_ids, write_output
from disen_dgl.cli.reading_flags import reads_graph
from disen_dgl.cli.saved_model import model_for


@reads_graph
def links(
    model: options.ModelPath,
    graph: options.GraphName,
    reading: dict[str, Any],
    top: Annotated[
        int | None, typer.Option(metavar="N", help="How many. Default: 100, or 10 for each node.")
    ] = None,
    only: options.Only = None,
    only_file: options.OnlyFile = None,
    each: Annotated[bool, typer.Option("--each", help="The top N for every node.")] = False,
    pairs: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Score these pairs: two ids a row.")
    ] = None,
    output: options.Output = None,
    device: options.Device = None,
    as_is: options.AsIs = False,
    raw: options.Raw = False,
    overwrite: options.Overwrite = False,
) -> None:
    """List the likeliest missing links, each with its reason. Train with --task links first."""
    from disen_dgl.links.proposals import Request

    check_outputs(output, None, overwrite)
    request = Request(top=top, only=chosen_ids(only, only_file), each=each, pairs=pairs)
    trained = model_for("links", model)
    tables, notes = trained.links_in_pieces(graph, request, device, reading, as_is)
    options.say(notes)
    write_output((table.set_index("source") for table in tables), output, raw, overwrite)
