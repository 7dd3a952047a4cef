"""Stops torch's OpenMP threads from spinning while other jobs use the cores.

They spin for milliseconds when they wait for each other, which is fastest on idle cores. On busy
ones it uses up their turn, and training takes many times as long as on one thread. Fewer threads
would change the results' rounding, and ``OMP_WAIT_POLICY`` is read only once, as torch loads.
But GNU's runtime also stops spinning while it has more threads than the machine has cores. So for
as long as the cores are busy, we give it a second team of threads, which sleeps.
"""

import contextlib
import os
import threading
import time
from pathlib import Path

import torch

from disen_dgl.routing.cpu.threads import on_openmp_team

_SECONDS_BETWEEN_LOOKS = 0.02  # for each thread, since a look reads a file for each
_BUSY_SHARE = 0.25  # of the time, added up over the threads, that they wait for a core
CALM_SECONDS = 3  # after which the threads spin again


class _Watch:
    def __init__(self) -> None:
        self.looked, self.waited, self.busy_until = 0.0, 0.0, 0.0
        self.sleepers = threading.Thread()

    def look(self) -> None:
        now = time.monotonic()
        if now - self.looked < _SECONDS_BETWEEN_LOOKS * torch.get_num_threads():
            return
        waited = seconds_without_a_core()
        if waited - self.waited > _BUSY_SHARE * (now - self.looked):
            self.busy_until = now + CALM_SECONDS
            if not self.sleepers.is_alive():
                self.sleepers = threading.Thread(target=self._keep_a_team, daemon=True)
                self.sleepers.start()
        self.looked, self.waited = now, waited

    def _keep_a_team(self) -> None:
        on_openmp_team(lambda: None, len(os.sched_getaffinity(0)) + 1)
        while (left := self.busy_until - time.monotonic()) > 0:
            time.sleep(left)  # the team ends with this thread


def seconds_without_a_core() -> float:
    """Return how long this process's threads have waited for a core. Only Linux tells."""
    total = 0
    for path in Path("/proc/self/task").glob("*/schedstat"):
        with contextlib.suppress(OSError):  # the thread may have ended
            total += int(path.read_text().split()[1])
    return total / 1e9


_WATCH = _Watch()


def adapt_to_busy_cores() -> None:
    """Call this now and then, as in each step. It changes no result."""
    if torch.get_num_threads() > 1:
        _WATCH.look()
