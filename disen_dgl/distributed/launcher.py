"""Runs a command on a partitioned graph: on each host, a DistDGL server and some trainers.

DistDGL waits for ever for a peer that has died. So each host has a supervisor, which watches
its own processes and, through torch's TCPStore, the other supervisors' heartbeats.
"""

import atexit
import contextlib
import ctypes
import io
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import filelock
import psutil
import torch
import torch.distributed as dist

from disen_dgl._dgl import dgl, graphbolt_error, require_dgl
from disen_dgl.data.partitions import NAME, Parts
from disen_dgl.distributed.heartbeats import BEAT_SECONDS, Heartbeats
from disen_dgl.distributed.process_group import ProcessGroup, joining
from disen_dgl.errors import InputError, check_counts

_RENDEZVOUS = "DISEN_RENDEZVOUS"  # tells a trainer where the first host's TCPStore is
_SHARED_MEMORY = Path("/dev/shm")
# What DistDGL calls its copies of our graph, of its partition book, and of our tables.
_DISTDGL_FILES = re.compile(
    rf"{NAME}|({NAME}_)+\d+_(coo_(row|col|data)|cs[cr]_(indptr|indices|data))"
    rf"|{NAME}_(node|edge)_(inner_node|inner_edge|_ID|_TYPE|meta|node_map|edge_map)"
    rf"|(node|edge)~.+~{NAME}_\w+-kvdata-"
)
_GRACE_SECONDS = 10  # for a trainer to save after Ctrl-C
_SERVER = (
    "import os; from disen_dgl._dgl import dgl; "
    "dgl.distributed.initialize(os.environ['DGL_IP_CONFIG'])"
)


@dataclass(frozen=True)
class Cluster:
    """The machines of a job, which is the same on each of them. Part i is on host i."""

    hosts: Sequence[str]
    trainers: int
    port: int  # the servers'; the first host's TCPStore takes the next
    timeout: float


def distdgl_obstacle() -> str | None:
    """Return why DistDGL cannot run here, or None if it can."""
    version = require_dgl("Training on a partition").__version__
    with contextlib.suppress(ImportError, AttributeError):  # it may import an emptied GraphBolt
        if sys.platform == "linux" and dgl.distributed and not graphbolt_error():
            return None
    return (
        f"Training on a partition needs DistDGL, which DGL {version} cannot run here. "
        "Use Linux, Python 3.10 or 3.11, and: pip install dgl==1.1.3"
    )


def is_trainer() -> bool:
    return _RENDEZVOUS in os.environ


@contextlib.contextmanager
def as_trainer(device: torch.device) -> Iterator[ProcessGroup]:
    """Connect a process that ``supervise`` started to the servers and the other trainers."""
    address, port, timeout = json.loads(os.environ[_RENDEZVOUS])
    rendezvous = dist.TCPStore(address, port, timeout=timedelta(seconds=timeout))
    place = {name: int(os.environ[name.upper()]) for name in ("rank", "world_size")}
    with contextlib.redirect_stdout(io.StringIO()):
        dgl.distributed.initialize(os.environ["DGL_IP_CONFIG"])
    leave = dgl.distributed.exit_client
    # After an error, DGL's farewell would wait for the others.
    atexit.unregister(leave)
    with joining(device, timeout, store=dist.PrefixStore("trainers", rendezvous), **place) as group:
        yield group
        group.wait()
        with contextlib.redirect_stdout(io.StringIO()):
            leave()


def supervise(parts: Parts, cluster: Cluster, command: Sequence[str]) -> None:
    """Start this host's server, and ``command`` as each of its trainers, and see them to an end."""
    addresses, place, interface = _checked(parts, cluster)
    with contextlib.ExitStack() as stack:
        stack.enter_context(_own_shared_memory())
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (scratch / "hosts").write_text("".join(f"{each} {cluster.port}\n" for each in addresses))
        heartbeats = Heartbeats(addresses, place, cluster.port, cluster.timeout)
        heartbeats.meet(f"{parts.identity} {cluster.trainers}")
        size = len(addresses) * cluster.trainers
        shared = {
            "OMP_NUM_THREADS": max(torch.get_num_threads() // cluster.trainers, 1),
            "GLOO_SOCKET_IFNAME": interface,
            **os.environ,
            "DGL_DIST_MODE": "distributed",
            "DGL_IP_CONFIG": scratch / "hosts",
            "DGL_CONF_PATH": parts.folder / f"{NAME}.json",
            "DGL_NUM_SERVER": 1,
            "DGL_NUM_CLIENT": size,
            "DGL_NUM_SAMPLER": 0,
        }
        log = stack.enter_context((scratch / "log").open("w"))
        own = {"DGL_ROLE": "server", "DGL_SERVER_ID": place, "DGL_GRAPH_FORMAT": "coo,csc"}
        server = _start(
            stack,
            [sys.executable, "-c", _SERVER],
            shared | own,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        rendezvous = json.dumps([addresses[0], cluster.port + 1, cluster.timeout])
        shared |= {"DGL_ROLE": "client", "WORLD_SIZE": size, _RENDEZVOUS: rendezvous}
        trainers = [
            _start(stack, command, shared | {"RANK": place * cluster.trainers + n, "LOCAL_RANK": n})
            for n in range(cluster.trainers)
        ]
        try:
            _watch(server, trainers, heartbeats, scratch / "log")
        except BaseException as error:
            heartbeats.give_up(str(error) or "it was interrupted")
            if isinstance(error, KeyboardInterrupt):
                psutil.wait_procs(trainers, _GRACE_SECONDS)
            raise


def _checked(parts: Parts, cluster: Cluster) -> tuple[list[str], int, str]:
    """Return the hosts' addresses, this one's place among them, and its network interface."""
    if obstacle := distdgl_obstacle():
        raise InputError(obstacle)
    check_counts(trainers=cluster.trainers, port=cluster.port)
    if not (cluster.timeout >= 1 and cluster.port < 2**16 - 1):
        raise InputError("--timeout must be 1 or more, and --port below 65535.")
    count = len(parts.partition.nodes)
    if count != len(cluster.hosts):
        raise InputError(
            f"{parts.folder.name} has {count} part(s), but there are {len(cluster.hosts)} host(s). "
            "Name one for each part with --hosts A,B, or partition again."
        )
    try:
        addresses = [socket.gethostbyname(host) for host in cluster.hosts]
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot look up one of the hosts {', '.join(cluster.hosts)}.") from error
    own = {each.address: name for name, found in psutil.net_if_addrs().items() for each in found}
    places = [place for place, address in enumerate(addresses) if address in own]
    if len(places) != 1 or len(set(addresses)) < count:
        raise InputError(
            f"This machine must be exactly one of the hosts, since DistDGL tells them apart by "
            f"address, but it has {len(places)} of {', '.join(addresses)}."
        )
    if not (parts.folder / f"part{places[0]}").is_dir():
        raise InputError(f"This host needs part{places[0]} in {parts.folder}. Copy it there.")
    return addresses, places[0], own[addresses[places[0]]]


@contextlib.contextmanager
def _own_shared_memory() -> Iterator[None]:
    """Keep other jobs out of DistDGL's shared memory, whose names are fixed, and clear it."""
    try:
        lock = filelock.FileLock(_SHARED_MEMORY / "disen-hosts.lock", timeout=0).acquire()
    except OSError as error:
        raise InputError("Another job on a partitioned graph is running on this host.") from error
    with lock:
        try:
            yield
        finally:
            for path in _SHARED_MEMORY.iterdir():
                if _DISTDGL_FILES.fullmatch(path.name):
                    path.unlink(missing_ok=True)


def _start(
    stack: contextlib.ExitStack, command: Sequence[str], environment: dict[str, Any], **how: Any
) -> Any:
    """Start a process that ends with the stack, or with this process if that is killed."""
    set_death_signal, prctl = 1, ctypes.CDLL(None).prctl
    process = psutil.Popen(
        command,
        env={name: str(value) for name, value in environment.items()},
        stdin=subprocess.DEVNULL,
        preexec_fn=lambda: prctl(set_death_signal, signal.SIGKILL),
        **how,
    )
    stack.callback(process.wait)
    stack.callback(lambda: process.poll() is None and process.kill())
    return process


def _watch(server: Any, trainers: list[Any], heartbeats: Heartbeats, log: Path) -> None:
    while any(trainer.poll() != 0 for trainer in trainers):
        status = next(filter(None, (trainer.poll() for trainer in trainers)), 0)
        if status == -signal.SIGKILL:
            raise InputError(f"A trainer of host {heartbeats.own} was killed.")
        # Trainers fail when a server or another host does, and that cause takes a beat to arrive.
        time.sleep(BEAT_SECONDS * (4 if status else 1))
        if server.poll():
            said = log.read_text(errors="replace").strip().rpartition("\n")[2][:200]
            cause = "was killed" if server.returncode < 0 else f"failed ({said})"
            raise InputError(f"The server of host {heartbeats.own} {cause}.")
        if fault := heartbeats.fault():
            raise InputError(fault)
        if status:
            cause = "was killed" if status < 0 else "failed, as it says there"
            raise InputError(f"A trainer of host {heartbeats.own} {cause}.")
    heartbeats.finish()
