"""``disen embed``."""

from typing import Any

from disen_dgl.cli import options
from disen_dgl.cli.output import check_outputs, chosen_ids, write_output


@options.reads_graph
def embed(
    model: options.ModelPath,
    graph: options.GraphName,
    reading: dict[str, Any],
    output: options.Output = None,
    only: options.Only = None,
    only_file: options.OnlyFile = None,
    device: options.Device = None,
    raw: options.Raw = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Write each node's channels, as the last routing layer gives them."""
    from disen_dgl import load_model

    check_outputs(output, None, overwrite)
    frame = load_model(model).embed(
        graph, only=chosen_ids(only, only_file), device=device, **reading
    )
    write_output(frame, output, raw, overwrite)
