"""The CPU time of ``load`` beside a bare ``read_csv``, and how soon a mistake is told.

python benchmarks/reading.py [tables] [answers] [--rounds 3]
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import common
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from disen_dgl import load

ROWS, WIDE = (10**6, 10**7), (1000, 5000)
SAMPLE = Path(__file__).parent.parent / "data"


def write_edges(path: Path, rows: int, prefix: str = "") -> None:
    ends = np.random.default_rng(0).integers(rows // 10, size=(2, rows))
    columns = [
        pc.binary_join_element_wise(prefix, pa.array(each).cast("string"), "") for each in ends
    ]
    plain = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pa.table(columns, ["source", "target"]), path, plain)


def write_nodes(path: Path, rows: int, columns: int) -> None:
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(rows, columns)).round(4)).add_prefix("x")
    table.join(pd.Series(random.integers(3, size=rows), name="label")).rename_axis("id").to_csv(
        path
    )


def read_once(read: Callable[[], object], folder: Path) -> tuple[float, float]:
    common.use_cache(Path(tempfile.mkdtemp(dir=folder)))
    load(SAMPLE / "edges.csv")  # which imports all that either reader needs
    started = time.process_time()
    megabytes = common.extra_peak_megabytes(read)
    return time.process_time() - started, megabytes


def compare(title: str, path: Path, ours: Callable[[], object], rounds: int) -> None:
    readers = {"ours": ours, "bare": partial(pd.read_csv, path)}
    measures = {
        name: partial(common.in_new_process, read_once, each, path.parent)
        for name, each in readers.items()
    }
    runs = list(common.in_turns(measures, rounds).values())
    (seconds, megabytes), (bare, bare_megabytes) = np.median(runs, axis=1)
    times = (f"{seconds:.2f}", f"{bare:.2f}", f"{seconds / bare:.1f}")
    common.print_row(title, *times, f"{megabytes:,.0f}", f"{bare_megabytes:,.0f}")


def tables(rounds: int) -> None:
    common.print_header(
        "File", "`load`, s", "`read_csv`, s", "Ratio", "`load`, MB", "`read_csv`, MB"
    )
    with tempfile.TemporaryDirectory() as folder:
        edges, nodes = Path(folder, "edges.csv"), Path(folder, "nodes.csv")
        for ids, prefix in (("numbers", ""), ("text", "user_")):
            for rows in ROWS:
                write_edges(edges, rows, prefix)
                compare(f"{rows:,} edges, {ids}", edges, partial(load, edges), rounds)
        write_edges(edges, 10 * WIDE[0])
        write_nodes(nodes, *WIDE)
        title = "{:,} nodes, {:,} columns".format(*WIDE)
        compare(title, nodes, partial(load, edges, nodes=nodes), rounds)


def answers(rounds: int) -> None:
    """Whole processes, on the sample graph."""
    graph = (SAMPLE / "edges.csv", "--nodes", SAMPLE / "people.csv", "--label")
    commands = {
        "`import torch`": ("-c", "import torch"),
        "`disen train` with a mistyped `--label`": ("-m", "disen_dgl", "train", *graph, "taem"),
        "`disen info`": ("-m", "disen_dgl", "info", *graph, "team"),
    }
    run = partial(subprocess.run, capture_output=True, check=False)
    tasks = {name: partial(run, [sys.executable, *each]) for name, each in commands.items()}
    seconds = common.side_by_side(tasks, rounds)
    common.print_header("Command", "Seconds", "Over `import torch`")
    for name, each in seconds.items():
        common.print_row(name, f"{each:.2f}", f"{each / seconds['`import torch`']:.2f}")


def main() -> None:
    common.run_parts(__doc__, (tables, answers), rounds=3)


if __name__ == "__main__":
    main()
