"""The time of an epoch of each benchmark's recipe, on both backends.

python benchmarks/training.py [--graphs cora,citeseer] [--rounds 3]
"""

import statistics

import common

from disen_dgl import fit, load


def epochs(graphs: str, rounds: int) -> None:
    """An epoch is a training step and a validation pass. Each fit's first is a warm-up."""
    common.print_header("Graph", "Fused, ms", "DGL, ms", "DGL / fused")
    for name in graphs.split(","):
        data = load(name)
        network = {"model": "diffusion" if name in ("cora", "pubmed") else "disengcn"}
        seconds: dict[str, list[float]] = {"numba": [], "dgl": []}
        for _ in range(rounds):
            for backend, times in seconds.items():
                history = fit(data, backend=backend, epochs=4, **network).history
                times += [epoch.seconds for epoch in history[1:]]
        fused, stock = map(statistics.median, seconds.values())
        common.print_row(
            name, f"{fused * 1000:,.0f}", f"{stock * 1000:,.0f}", f"{stock / fused:.1f}"
        )


def main() -> None:
    common.run_parts(__doc__, (epochs,), graphs="cora,citeseer,pubmed,blogcatalog", rounds=3)


if __name__ == "__main__":
    main()
