"""From CSV files through train, predict and embed to explain, at a million nodes.

python benchmarks/million.py [commands] [only] [reasons] [--nodes 1000000] [--epochs 2]

The graph is planted, with five edges for each node. It measures time and memory: training is
cut short, to one run of a few epochs.
"""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import common
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from disen_dgl import factors, fit, load

TRAINED_NODES, ASKED = 5000, 50
SAMPLED = {"fanout": (15, 10, 5)}  # as the default is at a million nodes
MODELS = {
    "The default": ((), SAMPLED),
    "The same, with an edge column": (("amount",), SAMPLED),
    "`--model disengcn`": ((), {"model": "disengcn", **SAMPLED}),
}


def planted_tables(nodes: int) -> dict[str, pd.DataFrame]:
    graph = factors.planted(2, nodes, communities=4, degree=10)
    noise = np.random.default_rng(0).normal(size=(nodes, 2, 4))
    features = (np.eye(4)[graph.communities] + noise / 2).reshape(nodes, -1).round(3)
    bare = pd.DataFrame({"id": range(nodes), "label": graph.communities[:, 0]})
    return {
        "edges": pd.DataFrame(graph.edges.T, columns=["source", "target"]),
        "bare": bare,
        "full": bare.join(pd.DataFrame(features).add_prefix("x")),
    }


def write_files(folder: Path, nodes: int) -> None:
    write_tables(folder, planted_tables(nodes))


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


def only(nodes: int, epochs: int) -> None:
    """A model of a small graph predicts a large one that is loaded, and half of it labelled."""

    def drawn(count: int, edge_columns: tuple[str, ...]) -> Any:
        tables, random = planted_tables(count), np.random.default_rng(0)
        edges, table = tables["edges"], tables["full"]
        edges = edges.assign(**{name: random.random(len(edges)) for name in edge_columns})
        table["label"] = table.label.astype(str).where(random.random(count) < 0.5)
        return load(edges, nodes=table)

    common.print_header("Model", f"{ASKED} nodes, s", "All, s", "Ratio")
    for name, (edge_columns, settings) in MODELS.items():
        small = drawn(min(TRAINED_NODES, nodes), edge_columns)
        model, data = fit(small, epochs=epochs, **settings).model, drawn(nodes, edge_columns)
        model.predict(small)  # which compiles what it needs
        asked = data.ids[np.random.default_rng(0).choice(nodes, ASKED, replace=False)]
        few, every = (
            common.seconds_of(partial(model.predict, data, only=x)) for x in (asked, None)
        )
        common.print_row(name, f"{few:.2f}", f"{every:.1f}", f"{few / every:.3f}")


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
    common.run_parts(__doc__, (commands, only, reasons), nodes=1_000_000, epochs=2)


if __name__ == "__main__":
    main()
