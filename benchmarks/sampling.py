"""Sampled against full-graph accuracy, with and without the correction for the sample's size.

python benchmarks/sampling.py [--runs 3]
"""

import common
import own_files

from disen_dgl import fit, load


def accuracy(runs: int) -> None:
    """The recipe's own depth counts for the first column; the others have three layers."""
    ways = {
        "Full graph": {},
        "15,10,5": {"fanout": (15, 10, 5)},
        "15,10,5, uncorrected": {"fanout": (15, 10, 5), "sample_correction": False},
    }
    common.print_header("Graph", *ways)
    for name in ("Pubmed", "Amazon Photo", "Facebook pages"):
        data = load("pubmed") if name == "Pubmed" else own_files.load_graph(name)
        cells = []
        for settings in ways.values():
            result = fit(data, runs=runs, skip=False, **settings)
            scores = common.percent([run.test for run in result.runs])
            cells.append(f"{scores} (validation {100 * result.valid:.1f})")
        common.print_row(name, *cells)


if __name__ == "__main__":
    common.run_parts(__doc__, (accuracy,), runs=3)
