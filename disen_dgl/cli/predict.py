"""``disen predict``."""

from typing import Annotated, Any

import typer

from disen_dgl.cli import options, processes
from disen_dgl.cli.by_node import write_by_node
from disen_dgl.cli.output import chosen_ids
from disen_dgl.cli.reading_flags import reads_graph
from disen_dgl.cli.saved_model import model_for
from disen_dgl.errors import InputError


@reads_graph
def predict(
    model: options.ModelPath,
    graph: options.GraphName,
    reading: dict[str, Any],
    output: options.Output = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add each class's probability.")
    ] = False,
    rank: Annotated[
        str | None,
        typer.Option(
            metavar="CLASS",
            help="List the unlabelled nodes that most likely have it, with reasons. "
            "For a number: high or low.",
        ),
    ] = None,
    top: Annotated[int | None, typer.Option(help="With --rank, only so many rows.")] = None,
    only: options.Only = None,
    only_file: options.OnlyFile = None,
    device: options.Device = None,
    as_is: options.AsIs = False,
    raw: options.Raw = False,
    overwrite: options.Overwrite = False,
    hosts: processes.Hosts = None,
    trainers: processes.Trainers = 1,
    port: processes.Port = processes.PORT,
    timeout: processes.Timeout = processes.TIMEOUT,
) -> None:
    """Write each node's predicted label, for the graph of training or another."""
    processes.hand_over_partition(graph, reading, hosts, trainers, port, timeout)
    asked = {
        "only": chosen_ids(only, only_file),
        "probabilities": probabilities,
        "as_is": as_is,
        **reading,
    }
    if rank is not None or top is not None:
        if not hasattr(trained := model_for("predict", model), "why"):
            raise InputError(f"This model {trained.purpose}, and --rank needs one of labels.")
        asked |= {"rank": rank, "top": top}
    write_by_node("predict", model, graph, device, asked, (output, raw, overwrite))
