"""DisenGCN's accuracy on nodes that are new to a model.

python benchmarks/new_nodes.py [--runs 5]
"""

import common
import numpy as np
import pandas as pd

from disen_dgl import fit, load


def accuracy(runs: int) -> None:
    """Cora's public split, with and without its test nodes and their edges during training."""
    cora = load("cora")
    edges = pd.DataFrame(np.column_stack(cora.graph.edges()), columns=["source", "target"])
    nodes = pd.DataFrame({"id": range(len(cora.ids)), "label": cora.labels, "split": ""})
    nodes.loc[cora.train_nodes, "split"], nodes.loc[cora.valid_nodes, "split"] = "train", "valid"
    test = cora.test_nodes.numpy()
    truth = cora.labels[test].numpy().astype(str)
    sizes = {
        "all": (edges, nodes),
        "rest": (edges[~edges.isin(test).any(axis=1)], nodes.drop(test)),
    }

    common.print_header("Features", "Trained with the test nodes", "Without them")
    for kind, features in (("words", cora.features.to_dense().numpy()), ("adjacency rows", None)):
        cells = []
        for known_edges, known_nodes in sizes.values():
            data = load(known_edges, nodes=known_nodes, features=features)
            models = [run.model for run in fit(data, runs=runs, model="disengcn").runs]
            found = [m.predict(edges, nodes=nodes, features=features, only=test) for m in models]
            cells.append(common.percent([(each.label == truth).mean() for each in found]))
        common.print_row(kind, *cells)


def main() -> None:
    common.run_parts(__doc__, (accuracy,), runs=5)


if __name__ == "__main__":
    main()
