"""What ``predict`` and ``embed`` share: a model's table, with a row for each node."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from disen_dgl.cli import processes
from disen_dgl.cli.output import check_outputs, write_output

if TYPE_CHECKING:
    import pandas as pd

    from disen_dgl.models.trained import TrainedModel


def write_by_node(
    table: Callable[["TrainedModel", Any, Any], "pd.DataFrame"],
    model: Path,
    graph: str,
    device: str | None,
    writing: tuple[Path | None, bool, bool],
) -> None:
    """``table`` gets the model, the graph and the device. ``writing`` is -o, --raw, --overwrite."""
    from disen_dgl import load_model
    from disen_dgl.data.partitions import is_partition, open_parts

    output, _, overwrite = writing
    with processes.in_process_group(device, None) as (group, own_device):
        group.run_on_first(lambda: check_outputs(output, None, overwrite))
        trained = group.run_on_first(lambda: load_model(model))
        frame = table(trained, open_parts(graph) if is_partition(graph) else graph, own_device)
        group.run_on_first(lambda: write_output(frame, *writing))
