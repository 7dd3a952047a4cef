import itertools

import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from literal import assert_near, random_graph, unit_channels

from disen_dgl import route
from disen_dgl._dgl import dgl
from disen_dgl.routing.spec import RoutingSpec
from disen_dgl.routing.torch_ops import edge_probabilities


@st.composite
def problems(draw):
    torch.manual_seed(draw(st.integers(0, 2**31)))
    nodes = draw(st.integers(2, 40))
    graph = random_graph(nodes, draw(st.integers(0, 5 * nodes)))
    return graph, unit_channels(nodes, draw(st.integers(1, 18)), draw(st.integers(2, 26)))


@given(problems(), st.floats(0.05, 5))
def test_outputs_have_unit_length_and_probabilities_sum_to_one(backend, problem, tau):
    graph, z = problem
    c = route(graph, z, 2, tau, backend=backend)
    assert_near(c.norm(dim=-1), torch.ones(c.shape[:2]))
    p = edge_probabilities(graph, z, c, RoutingSpec(7, tau))
    assert_near(p.sum(1), torch.ones(graph.num_edges()))


@given(problems())
def test_relabelling_nodes_and_reordering_edges(backend, problem):
    graph, z = problem
    new_ids, order = torch.randperm(len(z)), torch.randperm(graph.num_edges())
    weight = torch.rand(len(order))
    other = dgl.graph(tuple(new_ids[ends[order]] for ends in graph.edges()), num_nodes=len(z))
    moved = route(other, z[new_ids.argsort()], 2, edge_weight=weight[order], backend=backend)
    assert_near(moved[new_ids], route(graph, z, 2, edge_weight=weight, backend=backend))


@given(problems())
def test_relabelling_channels(backend, problem):
    graph, z = problem
    order = torch.randperm(z.shape[1])
    moved = route(graph, z[:, order], 2, backend=backend)
    assert_near(moved, route(graph, z, 2, backend=backend)[:, order])


@settings(max_examples=8)
@given(problems())
def test_theorem_1_the_likelihood_never_falls(backend, problem):
    graph, z = problem
    sources, destinations = graph.edges()

    def log_likelihood(c):
        edges = (z[sources] * c[destinations]).double().sum(-1).logsumexp(1)
        return (z * c).double().sum((1, 2)).index_add(0, destinations, edges)

    centres = [z, *(route(graph, z, count, backend=backend) for count in range(1, 5))]
    likelihoods = [log_likelihood(c) for c in centres]
    for before, after in itertools.pairwise(likelihoods):
        assert torch.all(after >= before - 1e-6 * before.abs())
    assert likelihoods[-1].sum() > likelihoods[0].sum() or graph.num_edges() == 0
