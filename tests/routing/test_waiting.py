"""What shortens or explains a wait: on busy cores, and while a kernel compiles."""

import os
import time

import pytest
import torch
from literal import random_graph, unit_channels
from numba.core import event

from disen_dgl import route
from disen_dgl.routing import busy_cores
from disen_dgl.routing.cpu import jit, nodes, route_passes


@pytest.mark.skipif(not os.path.exists("/proc/self/schedstat"), reason="only Linux tells")
def test_a_sleeping_team_lasts_while_the_cores_are_busy_and_changes_no_bit(monkeypatch, threads):
    assert busy_cores.seconds_without_a_core() > 0
    threads(2)
    graph, z, watch = random_graph(3000, 30000), unit_channels(3000, 8, 8), busy_cores._Watch()
    monkeypatch.setattr(busy_cores, "_WATCH", watch)
    monkeypatch.setattr(busy_cores, "_SECONDS_BETWEEN_LOOKS", 0)
    monkeypatch.setattr(busy_cores, "CALM_SECONDS", 0.2)
    teams, start_team = [], busy_cores.on_openmp_team
    monkeypatch.setattr(
        busy_cores, "on_openmp_team", lambda _, size: start_team(lambda: teams.append(1), size)
    )
    monkeypatch.setattr(busy_cores, "seconds_without_a_core", lambda: 0)
    idle = route(graph, z).sum()
    assert not watch.sleepers.is_alive()
    monkeypatch.setattr(busy_cores, "seconds_without_a_core", time.monotonic)
    assert torch.equal(route(graph, z).sum(), idle)
    watch.sleepers.join()
    assert len(teams) > len(os.sched_getaffinity(0))


def test_a_long_compilation_is_announced_once(caplog):
    caplog.set_level("INFO", "disen_dgl")
    jit._announce.cache_clear()
    for kernel in (nodes.pack_input, route_passes.forward, route_passes.backward):
        with event.trigger_event("numba:compile", {"dispatcher": kernel}):
            pass
    assert [message.split(".")[0] for message in caplog.messages] == [
        "Compiling the CPU kernel of route"
    ]
