"""How the hosts' supervisors meet, and learn of each other's faults."""

import contextlib
import socket
import time
from collections.abc import Callable
from datetime import timedelta

import torch.distributed as dist

from disen_dgl.errors import InputError

BEAT_SECONDS = 0.25
_NEVER = "no key has this value"  # compare_set gives it back for a key that is not there


class Heartbeats:
    """One supervisor's contact with the others, through a TCPStore that the first one serves."""

    def __init__(self, addresses: list[str], place: int, port: int, timeout: float) -> None:
        self.own, self._addresses, self._timeout = addresses[place], addresses, timeout
        self._heard = dict.fromkeys(addresses, (0, time.monotonic()))
        first, wait = (addresses[0], port + 1), timedelta(seconds=timeout)
        try:
            socket.create_server((self.own, port)).close()
            listening = socket.create_server(first).detach() if place == 0 else None
        except OSError as error:
            raise InputError(
                f"Cannot listen on {self.own} ({error.strerror}). Try --port."
            ) from error
        self._until(lambda: [] if place == 0 or _answers(first) else addresses[:1])
        self._store = dist.TCPStore(
            *first, None, place == 0, wait, wait_for_workers=False, master_listen_fd=listening
        )

    def meet(self, job: str) -> None:
        """Wait for all hosts, and check that they were given the same job."""
        try:
            self._store.set(f"job {self.own}", job)
            self._until(lambda: [each for each in self._addresses if not self._read(f"job {each}")])
            jobs = {self._store.get(f"job {address}") for address in self._addresses}
        except RuntimeError as error:
            raise InputError(f"Lost host {self._addresses[0]} before all had arrived.") from error
        if len(jobs) > 1:
            time.sleep(4 * BEAT_SECONDS)  # the others must see it too, before the store goes
            raise InputError(
                "The hosts differ in their partition or in --trainers. Copy one folder to all."
            )
        self._heard = dict.fromkeys(self._addresses, (0, time.monotonic()))

    def fault(self) -> str | None:
        """Send a heartbeat, and return what has gone wrong on another host, if anything."""
        try:
            if fault := self._read("fault"):
                return fault
            for address, (before, when) in self._heard.items():
                beats = self._store.add(f"beats {address}", int(address == self.own))
                if beats != before:
                    self._heard[address] = beats, time.monotonic()
                elif time.monotonic() - when > self._timeout:
                    return f"Host {address} has not answered for {self._timeout:g} s."
        except RuntimeError:
            return f"Host {self._addresses[0]} has stopped, or cannot be reached."
        return None

    def finish(self) -> None:
        """Say that this host is done. The first waits for the others, who need its TCPStore."""
        with contextlib.suppress(RuntimeError):
            self._store.add("done", 1)
            while self.own == self._addresses[0] and self._store.add("done", 0) < len(self._heard):
                if fault := self.fault():
                    raise InputError(fault)
                time.sleep(BEAT_SECONDS)

    def give_up(self, cause: str) -> None:
        with contextlib.suppress(RuntimeError):
            self._store.compare_set("fault", "", f"Host {self.own} stopped: {cause}")
            time.sleep(4 * BEAT_SECONDS)

    def _read(self, key: str) -> str:
        """Return a key's value, or "" if it has none yet. ``get`` would wait for it."""
        return self._store.compare_set(key, _NEVER, "").decode().removeprefix(_NEVER)

    def _until(self, missing: Callable[[], list[str]]) -> None:
        deadline = time.monotonic() + self._timeout
        while late := missing():
            if time.monotonic() > deadline:
                raise InputError(
                    f"Host(s) {', '.join(late)} did not arrive within {self._timeout:g} s. "
                    "Start the same command there, or raise --timeout."
                )
            time.sleep(BEAT_SECONDS)


def _answers(address: tuple[str, int]) -> bool:
    with contextlib.suppress(OSError), socket.create_connection(address, timeout=1):
        return True
    return False
