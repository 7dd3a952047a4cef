"""Sampled against full-graph accuracy: as usual, without the correction, and with LABOR.

python benchmarks/sampling.py [--runs 1]
"""

import common
import default

from disen_dgl import fit, load

WAYS = {
    "Full graph": {},
    "`--fanout 15,10,5`": {"fanout": (15, 10, 5)},
    "Uncorrected": {"fanout": (15, 10, 5), "sample_correction": False},
    "LABOR": {"fanout": (15, 10, 5), "sampler": "labor"},
}
MORE_FOR_PUBMED = 3  # its runs are quick, and differ more


def accuracy(runs: int) -> None:
    """Mean test accuracy. The full graph has its recipe's depth, and a sample three layers."""
    common.print_header("Graph", "Runs", *WAYS)
    for name in ("Pubmed", "Amazon Photo", "Facebook pages"):
        if name == "Pubmed":  # in the recipe whose layers are the paper's
            data, recipe, count = load("pubmed"), "pubmed", runs * MORE_FOR_PUBMED
        else:
            data, recipe, count = default.load_graph(name), None, runs
        results = (
            fit(data, runs=count, recipe=recipe, model="disengcn", skip=False, **way)
            for way in WAYS.values()
        )
        common.print_row(name, count, *(f"{100 * result.test:.1f}" for result in results))


def main() -> None:
    common.run_parts(__doc__, (accuracy,), runs=1)


if __name__ == "__main__":
    main()
