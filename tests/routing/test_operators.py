"""The operators that are registered with torch.library."""

import pytest
import torch
from literal import assert_same_function, literal_route, random_graph, unit_channels

from disen_dgl.routing import operators
from disen_dgl.routing.compiling import HAS_CUSTOM_OPS
from disen_dgl.routing.cpu import route as cpu_route

pytestmark = pytest.mark.skipif(not HAS_CUSTOM_OPS, reason="needs torch 2.4")


def graph_arguments(graph, backend="numba"):
    return [torch.stack(graph.edges())], [0, 0], [20], [20], backend


def rows(width=8):
    return unit_channels(20, 8, width).requires_grad_()


def test_opcheck():
    graph, weight = graph_arguments(random_graph()), torch.rand(60, requires_grad=True)
    bias = torch.randn(60, 8, requires_grad=True)
    cases = {
        "route": (*graph, rows(), rows(), bias, weight, 2, 0.5, True, True, True),
        "gather": (*graph, rows(), rows(), rows(3), bias, None, 0.5, True),
    }
    for name, arguments in cases.items():
        forward, backward = (getattr(torch.ops.disen_dgl, name + x) for x in ("", "_backward"))
        assert set(torch.library.opcheck(forward.default, arguments).values()) == {"SUCCESS"}
        constants = [each.detach() if torch.is_tensor(each) else each for each in arguments]
        given = (*forward(*constants), name == "route", *constants)
        assert set(torch.library.opcheck(backward.default, given).values()) == {"SUCCESS"}


@pytest.mark.parametrize(("for_training", "passes"), [(True, 1), (False, 2)])
def test_forward_pass_is_repeated_only_if_nothing_was_kept(monkeypatch, for_training, passes):
    graph, calls, forward = random_graph(hub_edges=100), [], cpu_route.forward
    monkeypatch.setattr(cpu_route, "forward", lambda *given: calls.append(1) or forward(*given))
    options, before = (3, 0.5, False, False, for_training), len(operators._SAVED)
    given = graph_arguments(graph)
    assert_same_function(
        lambda z, b, w: torch.ops.disen_dgl.route(*given, z, None, b, w, *options)[0],
        lambda z, b, w: literal_route(graph, z, z, 3, 0.5, w, b),
        rows(),
        torch.randn(160, 8),
        torch.rand(160),
    )
    assert len(calls) == passes
    assert len(operators._SAVED) <= before
