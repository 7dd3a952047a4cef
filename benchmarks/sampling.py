"""Sampled against full-graph accuracy, for the default and for DisenGCN.

python benchmarks/sampling.py [--runs 3] [--graphs REGEX]
"""

import re

import common
import default

from disen_dgl import fit

GRAPHS = ("Amazon Photo", "Facebook pages", "Pubmed")
MODELS = {
    "The default": {},
    "Its network alone": {"blend": False},
    "`--model disengcn`": {"model": "disengcn"},
}
WAYS = {"Full graph": {}, "`--fanout 15,10,5`": {"fanout": (15, 10, 5)}}


def accuracy(runs: int, graphs: str) -> None:
    """Test accuracy. The full graph has its recipe's depth, and a sample three layers."""
    common.print_header("Graph", "Model", *WAYS)
    for name in (name for name in GRAPHS if re.search(graphs, name)):
        for model, settings in MODELS.items():
            data = default.load_graph(name)
            results = (
                fit(data, runs=runs, recipe="default", **settings, **way) for way in WAYS.values()
            )
            cells = (common.percent([run.test for run in each.runs]) for each in results)
            common.print_row(name, model, *cells)


def main() -> None:
    common.run_parts(__doc__, (accuracy,), runs=3, graphs="")


if __name__ == "__main__":
    main()
