"""From CSV files through train, predict and embed to explain, at a million nodes.

python benchmarks/million.py [--nodes 1000000] [--epochs 2]

The graph is planted, with five edges for each node. It measures time and memory: training is
cut short, to one run of a few epochs.
"""

import tempfile
from pathlib import Path

import common
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from disen_dgl import factors


def write_files(folder: Path, nodes: int) -> None:
    graph = factors.planted(2, nodes, communities=4, degree=10)
    noise = np.random.default_rng(0).normal(size=(nodes, 2, 4))
    features = (np.eye(4)[graph.communities] + noise / 2).reshape(nodes, -1).round(3)
    bare = pd.DataFrame({"id": range(nodes), "label": graph.communities[:, 0]})
    tables = {
        "edges": pd.DataFrame(graph.edges.T, columns=["source", "target"]),
        "bare": bare,
        "full": bare.join(pd.DataFrame(features).add_prefix("x")),
    }
    for name, table in tables.items():
        options = pyarrow.csv.WriteOptions(quoting_style="none")
        pyarrow.csv.write_csv(pa.Table.from_pandas(table), folder / f"{name}.csv", options)


def commands(nodes: int, epochs: int) -> None:
    common.print_header("Features", "`train`", "`predict`", "`embed`", "`explain`, with its page")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        common.use_cache(folder)
        common.in_new_process(write_files, folder, nodes)
        for name, table in (("8 columns", "full"), ("None", "bare")):
            graph, model = (
                (folder / "edges.csv", "--nodes", folder / f"{table}.csv"),
                folder / table,
            )
            training = ("--recipe", "explain", "--channels", 2, "--epochs", epochs)
            sizes = ("--set", "channel_width=16", "--set", "restarts=1")
            steps = (
                ("train", *graph, *training, *sizes, "--out", model),
                ("predict", model, *graph, "-o", model / "labels.csv"),
                ("embed", model, *graph, "-o", model / "channels.parquet"),
                (
                    "explain",
                    model,
                    *graph,
                    "-o",
                    model / "reasons.csv",
                    "--report",
                    model / "p.html",
                ),
            )
            measures = (common.run_disen(*step)[1:] for step in steps)
            common.print_row(name, *("{:.0f} s, {:.1f} GB".format(*each) for each in measures))


def main() -> None:
    common.run_parts(__doc__, (commands,), nodes=1_000_000, epochs=2)


if __name__ == "__main__":
    main()
