"""Routing and gathering as their formulas read, node by node in float64, and graphs for them."""

import torch

from disen_dgl._dgl import dgl, has_dgl
from disen_dgl.graph import WholeGraph


def unit(channels):
    return torch.stack([x / x.norm() if x.any() else x.detach() for x in channels])


def literal_route(graph, z_src, z_dst, iterations=7, tau=1.0, weight=None, bias=None):
    sources, destinations = (ends.long() for ends in graph.edges())
    weight = torch.ones(len(sources)).double() if weight is None else weight
    routed = []
    for u in range(graph.num_dst_nodes()):
        z_v, w = z_src[sources[destinations == u]], weight[destinations == u]
        b = 0 if bias is None else bias[destinations == u]
        c = z_dst[u]
        for _ in range(iterations):
            p = torch.softmax((z_v * c).sum(-1) / tau + b, dim=1)
            c = unit(z_dst[u] + (w[:, None, None] * p[:, :, None] * z_v).sum(0))
        routed.append(c)
    return torch.stack(routed)


def literal_gather(graph, keys, queries, values, tau=1.0, weight=None, bias=None):
    sources, destinations = (ends.long() for ends in graph.edges())
    weight = torch.ones(len(sources)).double() if weight is None else weight
    gathered = []
    for u in range(graph.num_dst_nodes()):
        v, w = sources[destinations == u], weight[destinations == u]
        b = 0 if bias is None else bias[destinations == u]
        p = torch.softmax((keys[v] * queries[u]).sum(-1) / tau + b, dim=1)
        gathered.append((w[:, None, None] * p[:, :, None] * values[v]).sum(0))
    return torch.stack(gathered)


def random_graph(nodes=20, edges=60, hub_edges=0, idtype=torch.int64):
    """Directed, without self-loops. Node 0 has no in-edges, and node 1 is the hub."""
    destinations = torch.cat([torch.randint(1, nodes, (edges,)), torch.ones(hub_edges).long()])
    sources = (destinations + torch.randint(1, nodes, destinations.shape)) % nodes
    if not has_dgl():
        return WholeGraph(torch.stack([sources, destinations]).to(idtype), nodes)
    return dgl.graph((sources, destinations), num_nodes=nodes).astype(idtype)


def unit_channels(*shape):
    return torch.nn.functional.normalize(torch.randn(shape), dim=-1)


def assert_near(actual, expected, tolerance=1e-4):
    """Each value is within a share of the largest expected one."""
    scale = float(expected.detach().abs().max()) if expected.numel() else 0
    torch.testing.assert_close(
        actual.double(), expected.double(), rtol=0, atol=tolerance * scale + 1e-9
    )


def assert_same_function(actual, expected, *inputs):
    """``actual`` in float32 has the values and gradients of ``expected`` in float64."""
    singles = [each.detach().float().requires_grad_() for each in inputs]
    doubles = [each.detach().double().requires_grad_() for each in inputs]
    got, wanted = actual(*singles), expected(*doubles)
    assert_near(got, wanted)
    upstream = torch.randn(wanted.shape)
    grads = torch.autograd.grad(got, singles, upstream)
    for pair in zip(grads, torch.autograd.grad(wanted, doubles, upstream.double()), strict=True):
        assert_near(*pair)
