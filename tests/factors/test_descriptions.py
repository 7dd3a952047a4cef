from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from disen_dgl import fit, load
from disen_dgl.factors import Explanation
from disen_dgl.factors.descriptions import describe_factors
from disen_dgl.factors.facts import evidence_for


@pytest.fixture(scope="module")
def tables(sample):
    return pd.read_csv(sample[0], dtype=str), pd.read_csv(sample[1], dtype=str).set_index("id")


def described(data, model, edges, factors):
    """Describe factors that are given, rather than found."""
    ends = np.stack([data.ids.get_indexer(edges[end]) for end in ("source", "target")])
    probabilities = np.eye(2, dtype=np.float32)[np.asarray(factors, int)]
    found = Explanation(
        model=model, data=data, edges=ends, probabilities=probabilities, agreement=None, layer=1
    )
    return list(describe_factors(found))


@pytest.fixture(scope="module")
def model(people):
    return fit(people, model="disengcn", epochs=1).model


def test_counts_are_those_of_the_files(people, model, tables):
    edges, nodes = tables
    first, second = (nodes.loc[edges[end]].reset_index() for end in ("source", "target"))
    own = (first.office == second.office).to_numpy() ^ (np.arange(len(edges)) % 10 == 0)
    office, team = (first[name] == second[name] for name in ("office", "team"))
    known = first.team.notna() & second.team.notna()
    others, by_office = described(people, model, edges, own)
    assert (by_office.links, by_office.share) == (own.sum(), own.mean())
    assert by_office.statements == [
        f"{office[own].sum()} of its {own.sum()} links join two nodes with the same office, "
        f"against {office[~own].mean():.0%} of other links."
    ]
    assert others.statements[0] == (
        f"{team[~own].sum()} of its {known[~own].sum()} links with team known at both ends join "
        f"two nodes with the same team, against {team[own & known].mean():.0%} of other such links."
    )


def test_nothing_is_said_of_random_factors(people, model, tables):
    factors = np.random.default_rng(0).integers(2, size=len(tables[0]))
    assert [each.statements for each in described(people, model, tables[0], factors)] == [[], []]


def test_close_numbers_hubs_and_common_neighbours(model):
    graph = nx.disjoint_union(nx.path_graph(61), nx.windmill_graph(20, 3))
    edges = nx.to_pandas_edgelist(graph).astype(str)
    ages = np.append(np.arange(61) / 2, np.random.default_rng(0).uniform(0, 100, 41))
    data = load(edges, nodes=pd.DataFrame({"id": range(102), "age": ages}))
    path, windmill = described(data, model, edges, np.arange(120) >= 60)
    assert "60 of its 60 links join two nodes whose age differs by" in " ".join(path.statements)
    assert path.statements[0].startswith("60 of its 60 links join two nodes with no neighbour in")
    assert windmill.nodes[0] == "61"
    assert windmill.statements[1].startswith("41 of its 60 links have one of '61', '62', '63' at")


def test_neighbours_in_common_are_counted_once_whatever_the_direction():
    graph = nx.gnp_random_graph(25, 0.3, seed=0, directed=True)
    data = load(nx.to_scipy_sparse_array(graph), directed=True)
    edges = data.adjacency.ends()
    codes = edges.sum(axis=0) % 3 // 2
    found = Explanation(
        model=SimpleNamespace(settings=SimpleNamespace(labels=False)),
        data=data,
        edges=edges,
        probabilities=np.eye(2)[codes],
        agreement=None,
        layer=1,
        names=("a", "b"),
        explained=codes == 0,
    )
    rows = np.flatnonzero((edges == 0).any(axis=0))
    for row, phrases in zip(rows, evidence_for(found, 0, rows, None), strict=True):
        other = edges[:, row].sum()
        common = [*nx.common_neighbors(graph.to_undirected(), 0, other)]
        alike = [w for w in common if 2 not in (other % 3, w % 3, (other + w) % 3)]
        some = f", {len(alike)}" if len(alike) < len(common) else ""
        reason = f"{some} through a" if alike else ""
        assert phrases[0].startswith(f"{len(common)} neighbours in common{reason}: ")
