"""The eigensolver's speed beside other libraries' and on graphs with hubs, and its memory.

python benchmarks/spectrum.py [speed] [hubs] [large]
"""

import time

import common
import networkx as nx
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh
from sklearn.manifold import spectral_embedding

from disen_dgl import spectral

K = 16
LARGE_NODES, LARGE_EDGES, LARGE_COMMUNITIES = 1_000_000, 20_000_000, 20
HUB_NODES = (15_000, 150_000)


def speed() -> None:
    from disen_dgl import load  # not at the top, to keep torch out of the memory figure

    sources, targets = (ends.numpy().astype(np.int32) for ends in load("pubmed").graph.edges())
    links = sparse.csr_array((np.ones(len(sources)), (sources, targets)))
    graph, s = nx.from_scipy_sparse_array(links), spectral.normalized_adjacency(links)
    start = np.random.default_rng(0).normal(size=s.shape[0])

    def plain(source: object) -> sparse.csr_array:
        return spectral.normalized_adjacency(source, self_loops=False)

    # Both sides of a pair start from the same object and solve the same problem.
    pairs = {
        "Fiedler vector, `networkx.fiedler_vector`": (
            lambda: spectral.fiedler(plain(graph)),
            lambda: nx.fiedler_vector(graph, normalized=True, seed=0),
        ),
        f"{K} pairs, scikit-learn's `spectral_embedding`": (
            lambda: spectral.leading_eigenpairs(plain(links), K),
            lambda: spectral_embedding(links, n_components=K, drop_first=False, random_state=0),
        ),
        f"{K} pairs, a bare `eigsh`": (
            lambda: spectral.leading_eigenpairs(s, K),
            lambda: eigsh(s, K, which="LA", v0=start),
        ),
    }
    common.print_header("On Pubmed, against", "Ours, s", "Theirs, s", "Theirs / ours")
    for name, tasks in pairs.items():
        rounds = 9 if "eigsh" in name else 3
        ours, theirs = common.side_by_side(dict(zip("ab", tasks, strict=True)), rounds).values()
        common.print_row(name, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}")


def hubs() -> None:
    """Time the whole analysis, with its cuts, where eigenvalues repeat or crowd together."""
    shapes = {
        "Star": nx.star_graph,
        "Three hubs, each linked to all": lambda nodes: nx.complete_bipartite_graph(3, nodes),
        "Tree with hubs": lambda nodes: nx.barabasi_albert_graph(nodes, 1, seed=0),
        "Wheel": nx.wheel_graph,
        "Path": nx.path_graph,
    }
    common.print_header("Graph", *(f"{nodes:,} nodes, s" for nodes in HUB_NODES))
    for name, make in shapes.items():
        seconds = []
        for nodes in HUB_NODES:
            links = nx.to_scipy_sparse_array(make(nodes))
            started = time.perf_counter()
            spectral.analyze(links)
            seconds.append(f"{time.perf_counter() - started:.1f}")
        common.print_row(name, *seconds)


def solve_large(nodes: int, edges: int, communities: int) -> list[str]:
    """Return a row's cells, for a random graph with most edges inside its communities."""
    random = np.random.default_rng(0)
    sources, targets = random.integers(nodes, size=(2, edges), dtype=np.int32)
    inside = random.random(edges) < 0.8
    targets[inside] += (sources[inside] % communities) - (targets[inside] % communities)
    links = sparse.csr_array((np.ones(edges, bool), (sources, targets)), (nodes, nodes))
    links = links + links.T
    started = time.perf_counter()
    pairs = spectral.leading_eigenpairs(spectral.normalized_adjacency(links), K)
    seconds, peak = time.perf_counter() - started, common.megabytes("VmHWM") / 1000
    return [f"{links.nnz // 2:,}", f"{seconds:.0f}", f"{peak:.1f}", f"{pairs.residual:.0e}"]


def large() -> None:
    common.print_header("Communities", "Edges", "Seconds", "Process's peak, GB", "Residual")
    cells = common.in_new_process(solve_large, LARGE_NODES, LARGE_EDGES, LARGE_COMMUNITIES)
    common.print_row(LARGE_COMMUNITIES, *cells)


def main() -> None:
    common.run_parts(__doc__, (speed, hubs, large))


if __name__ == "__main__":
    main()
