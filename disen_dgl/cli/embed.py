"""``disen embed``."""

from typing import Any

from disen_dgl.cli import options, processes
from disen_dgl.cli.by_node import write_by_node
from disen_dgl.cli.output import chosen_ids
from disen_dgl.cli.reading_flags import reads_graph


@reads_graph
def embed(
    model: options.ModelPath,
    graph: options.GraphName,
    reading: dict[str, Any],
    output: options.Output = None,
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
    """Write each node's channels, as the last routing layer gives them."""
    processes.hand_over_partition(graph, reading, hosts, trainers, port, timeout)
    asked = {"only": chosen_ids(only, only_file), "as_is": as_is, **reading}
    write_by_node("embed", model, graph, device, asked, (output, raw, overwrite))
