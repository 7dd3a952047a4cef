"""Commands in several processes: under torchrun, or on the hosts of a partitioned graph."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from disen_dgl.cli import options
from disen_dgl.errors import InputError

if TYPE_CHECKING:
    from disen_dgl.data.partitions import Data
    from disen_dgl.distributed.process_group import ProcessGroup

Hosts = Annotated[
    str | None,
    typer.Option(metavar="A,B", help="A partition's hosts, by part. Default: 127.0.0.1."),
]
Trainers = Annotated[int, typer.Option(help="For a partition: processes on each host.")]
Port = Annotated[int, typer.Option(help="For a partition: it uses this port and the next.")]
Timeout = Annotated[float, typer.Option(help="Seconds to wait for another process or host.")]
PORT, TIMEOUT = 30050, 600.0


def hand_over_partition(
    graph: str, reading: dict[str, Any], hosts: str | None, trainers: int, port: int, timeout: float
) -> None:
    """On a partition, run the command again in each of this host's trainers, and then exit."""
    from disen_dgl.data.readers.formats import is_partition

    if not is_partition(graph):
        if hosts:
            raise InputError(f"--hosts needs what disen partition wrote, and {graph} is not that.")
        return
    from disen_dgl.data.partitions import open_parts
    from disen_dgl.distributed.launcher import Cluster, is_trainer, supervise

    if is_trainer():
        return
    if reading.keys() - {"data_dir"}:
        raise InputError("A partition is already read: give its files' flags to disen partition.")
    if _under_torchrun():
        raise InputError("A partition needs no torchrun: run disen itself, once on each host.")
    cluster = Cluster((hosts or "127.0.0.1").replace(",", " ").split(), trainers, port, timeout)
    supervise(open_parts(graph), cluster, [sys.executable, "-m", "disen_dgl", *sys.argv[1:]])
    raise typer.Exit


def graph_reader(graph: str, reading: dict[str, Any], device: str | None) -> Callable[[], "Data"]:
    """Return a function that gives the graph or partition, for use within the process group.

    A lone process reads its files at once, so that a mistake in them is told before torch loads.
    But a GPU that was asked for is looked for first.
    """
    from disen_dgl import load
    from disen_dgl.data.readers.formats import is_partition

    if is_partition(graph):
        from disen_dgl.data.partitions import open_parts

        return lambda: open_parts(graph)
    if _under_torchrun() or (device or "").startswith("cuda"):
        return lambda: load(graph, **reading)
    data = load(graph, **reading)
    return lambda: data


@contextlib.contextmanager
def in_process_group(
    device: str | None, timeout: float | None
) -> Iterator[tuple["ProcessGroup", Any]]:
    """Give this process's group and device. With a ``timeout``, torchrun's processes form one."""
    from disen_dgl.distributed import launcher
    from disen_dgl.distributed.process_group import ALONE, joining, own_device
    from disen_dgl.training.devices import choose_device

    if not launcher.is_trainer() and not (timeout and _under_torchrun()):
        choose_device(device)
        yield ALONE, device
        return
    options.Notes.quiet = os.environ["RANK"] != "0"
    own = choose_device(own_device(device))
    with launcher.as_trainer(own) if launcher.is_trainer() else joining(own, timeout or 0) as group:
        yield group, own


def _under_torchrun() -> bool:
    return os.environ.get("WORLD_SIZE", "1") != "1" and {"RANK", "MASTER_ADDR"} <= set(os.environ)
