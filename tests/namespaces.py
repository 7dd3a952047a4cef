"""Two hosts on one machine: network namespaces, joined by a pair of virtual interfaces."""

import contextlib
import os
import subprocess

ADDRESSES = ("10.213.0.1", "10.213.0.2")


@contextlib.contextmanager
def two_hosts():
    """For each, the start of a command that runs there, with shared memory of its own.

    It raises OSError or CalledProcessError without iproute2, or the right to use it.
    """
    names = [f"disen-{os.getpid()}-{host}" for host in (0, 1)]
    with contextlib.ExitStack() as stack:
        for name in names:
            _ip(f"netns add {name}")
            stack.callback(_ip, f"netns delete {name}")
        _ip(f"link add eth0 netns {names[0]} type veth peer name eth0 netns {names[1]}")
        for name, address in zip(names, ADDRESSES, strict=True):
            for step in (
                f"address add {address}/24 dev eth0",
                "link set eth0 up",
                "link set lo up",
            ):
                _ip(f"-n {name} {step}")
        script = 'mount -t tmpfs tmpfs /dev/shm && exec "$@"'
        starts = [["ip", "netns", "exec", name, "sh", "-c", script, "sh"] for name in names]
        subprocess.run([*starts[0], "true"], check=True, capture_output=True)
        yield starts


def _ip(arguments):
    subprocess.run(["ip", *arguments.split()], check=True, capture_output=True)
