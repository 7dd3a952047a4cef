"""What ``predict`` and ``embed`` share: a model's table, with a row for each node."""

from pathlib import Path
from typing import Any

from disen_dgl.cli import processes
from disen_dgl.cli.output import check_outputs, write_output
from disen_dgl.cli.saved_model import model_for


def write_by_node(
    command: str,
    model: Path,
    graph: str,
    device: str | None,
    keywords: dict[str, Any],
    writing: tuple[Path | None, bool, bool],
) -> None:
    """Call the model's method of the command's name. ``writing`` is -o, --raw and --overwrite."""
    from disen_dgl.data.partitions import is_partition, open_parts

    output, _, overwrite = writing
    with processes.in_process_group(device, None) as (group, own_device):
        group.run_on_first(lambda: check_outputs(output, None, overwrite))
        trained = group.run_on_first(lambda: model_for(command, model))
        source = open_parts(graph) if is_partition(graph) else graph
        frame = getattr(trained, command)(source, device=own_device, **keywords)
        group.run_on_first(lambda: write_output(frame, *writing))
