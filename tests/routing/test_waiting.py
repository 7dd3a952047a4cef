"""What shortens or explains a wait: on busy cores, and while a kernel compiles."""

import re
import sys

import pytest
from numba.core import event

from disen_dgl.routing.cpu import gather_passes, jit, nodes, route_passes


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere torch has another OpenMP")
@pytest.mark.parametrize(("policy", "spins"), [(None, "1000"), ("PASSIVE", "0")])
def test_torchs_threads_spin_briefly_unless_the_user_has_chosen(python, policy, spins):
    given = {"OMP_DISPLAY_ENV": "VERBOSE", "OMP_WAIT_POLICY": policy, "GOMP_SPINCOUNT": None}
    done = python("-c", "from disen_dgl import route", **given)
    if "KMP_" in done.stderr:
        pytest.skip("this torch has LLVM's OpenMP, as conda-forge's does")
    assert set(re.findall(r"GOMP_SPINCOUNT = '(\d+)'", done.stderr)) == {spins}


def test_a_long_compilation_is_announced_once(caplog):
    caplog.set_level("INFO", "disen_dgl")
    jit._announce.cache_clear()
    for kernel in (
        nodes.pack_input,
        route_passes.forward,
        route_passes.backward,
        gather_passes.walk,
    ):
        with event.trigger_event("numba:compile", {"dispatcher": kernel}):
            pass
    assert [message.split(".")[0] for message in caplog.messages] == [
        "Compiling the CPU kernel of route",
        "Compiling the CPU kernel of gather",
    ]
