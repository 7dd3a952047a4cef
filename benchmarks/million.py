"""From CSV files through train, predict and embed to explain, at a million nodes.

python benchmarks/million.py [commands] [reasons] [--nodes 1000000] [--epochs 2]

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
    write_tables(folder, tables)


def write_hints(folder: Path, nodes: int) -> None:
    """Two columns of 50 values are known for 30% of the nodes. The examples of ten relations, 50
    of each, are links within five of the first column's values."""
    graph, random = factors.planted(2, nodes, communities=50, degree=10), np.random.default_rng(0)
    edges = pd.DataFrame(graph.edges.T, columns=["source", "target"])
    kinds = pd.Series(graph.communities[edges.source, 0] // 5)[graph.factors[:, 0]]
    examples = kinds.sample(frac=1, random_state=random).groupby(kinds).head(50)
    columns = pd.DataFrame(graph.communities, columns=["dorm", "year"]).rename_axis("id")
    known = columns[random.random(nodes) < 0.3].reset_index()
    named = edges.assign(kind="kind " + examples.astype(str))
    write_tables(folder, {"edges": edges, "named": named, "known": known})


def write_tables(folder: Path, tables: dict[str, pd.DataFrame]) -> None:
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
            sizes = ("--set", "channel_width=16", "--set", "restarts=1", "--set", "guide=0")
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


def reasons(nodes: int, epochs: int) -> None:
    """Named reasons, trained in full."""
    common.print_header("Hint", "`train`", "`explain`")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        common.use_cache(folder)
        common.in_new_process(write_hints, folder, nodes)
        for graph, hint in (
            ((folder / "edges.csv", "--nodes", folder / "known.csv"), ("--factors", "dorm,year")),
            ((folder / "named.csv",), ("--edge-label", "kind")),
        ):
            model = folder / hint[1]
            steps = (
                ("train", *graph, *hint, "--out", model),
                ("explain", model, *graph, "-o", model / "reasons.csv"),
            )
            measures = (common.run_disen(*step)[1:] for step in steps)
            cells = ("{:.0f} s, {:.1f} GB".format(*each) for each in measures)
            common.print_row(f"`{hint[0]}`", *cells)


def main() -> None:
    common.run_parts(__doc__, (commands, reasons), nodes=1_000_000, epochs=2)


if __name__ == "__main__":
    main()
