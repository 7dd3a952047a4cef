"""The untuned default against a GCN on users' files, and accuracy on nodes new to a model.

python benchmarks/own_files.py [default] [new_nodes] [--runs 5]
"""

import os
import statistics
from pathlib import Path
from typing import Any

import common
import numpy as np
import pandas as pd

from disen_dgl import fit, load

GRAPHS: dict[str, dict[str, str]] = {
    "Political books": {
        "graph": "political-books-edges.csv",
        "nodes": "political-books-nodes.csv",
        "label": "political_ideology",
    },
    "Football": {"graph": "football.gml", "label": "value"},
    "E-mail": {"graph": "email-Eu-core.txt", "nodes": "email-Eu-core-department-labels.txt"},
    "Cora, from `cora.tgz`": {"graph": "cora.tgz"},
    "Amazon Photo": {"graph": "../gnn_benchmark/amazon-photo.zip"},
    "Facebook pages": {
        "graph": "facebook_edges.csv",
        "nodes": "facebook_target.csv",
        "features": "facebook.json",
        "label": "page_type",
    },
}


def load_graph(name: str) -> Any:
    folder = Path(os.environ["DISEN_DATA"], "user_files")
    return load(
        **{key: each if key == "label" else folder / each for key, each in GRAPHS[name].items()}
    )


def default(runs: int) -> None:
    common.print_header("Graph", "Nodes", "DisenGCN", "GCN", "Difference")
    differences = []
    for name in GRAPHS:
        data = load_graph(name)
        ours, gcn = (fit(data, runs=runs, model=model) for model in ("disengcn", "gcn"))
        differences.append(100 * (ours.test - gcn.test))
        scores = (common.percent([run.test for run in result.runs]) for result in (ours, gcn))
        common.print_row(name, f"{len(data.ids):,}", *scores, f"{differences[-1]:+.1f}")
    common.print_row("Mean", "", "", "", f"{statistics.fmean(differences):+.1f}")


def new_nodes(runs: int) -> None:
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
    common.run_parts(__doc__, (default, new_nodes), runs=5)


if __name__ == "__main__":
    main()
