"""``disen predict``."""

from typing import Annotated, Any

import typer

from disen_dgl.cli import options
from disen_dgl.cli.output import check_outputs, chosen_ids, write_output


@options.reads_graph
def predict(
    model: options.ModelPath,
    graph: options.GraphName,
    reading: dict[str, Any],
    output: options.Output = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add each class's probability.")
    ] = False,
    only: options.Only = None,
    only_file: options.OnlyFile = None,
    device: options.Device = None,
    raw: options.Raw = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Write each node's predicted label, for the graph of training or another."""
    from disen_dgl import load_model

    check_outputs(output, None, overwrite)
    ids = chosen_ids(only, only_file)
    frame = load_model(model).predict(
        graph, only=ids, probabilities=probabilities, device=device, **reading
    )
    write_output(frame, output, raw, overwrite)
