"""How the time and memory of ``load`` grow from 1 to 10 million edge rows."""

import statistics
import tempfile
import time
from pathlib import Path

import common
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from disen_dgl import load

ROUNDS = 3
ROWS = (10**6, 10**7)
READERS = {"load": load, "pandas": pd.read_csv}


def write_edges(path: Path, rows: int, prefix: str) -> None:
    ends = np.random.default_rng(0).integers(rows // 10, size=(2, rows))
    columns = [
        pc.binary_join_element_wise(prefix, pa.array(each).cast("string"), "") for each in ends
    ]
    plain = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pa.table(columns, ["source", "target"]), path, plain)


def read_once(reader: str, path: Path) -> tuple[float, float]:
    common.use_cache(Path(tempfile.mkdtemp(dir=path.parent)))
    READERS[reader](path.with_name("warm-up.csv"))
    started = time.perf_counter()
    megabytes = common.extra_peak_megabytes(lambda: READERS[reader](path))
    return time.perf_counter() - started, megabytes


def compare(folder: Path, ids: str, prefix: str) -> None:
    paths = [folder / "small.csv", folder / "large.csv"]
    for path, rows in zip((folder / "warm-up.csv", *paths), (100, *ROWS), strict=True):
        write_edges(path, rows, prefix)
    cases = [(reader, path) for reader in READERS for path in paths]
    rounds = [[common.in_new_process(read_once, *case) for case in cases] for _ in range(ROUNDS)]
    medians = [
        map(statistics.median, zip(*runs, strict=True)) for runs in zip(*rounds, strict=True)
    ]
    for reader, (small, large) in zip(READERS, (medians[:2], medians[2:]), strict=True):
        (seconds, megabytes), (more_seconds, more_megabytes) = small, large
        common.print_row(
            *(
                ids,
                reader,
                f"{seconds:.2f}",
                f"{more_seconds:.1f}",
                f"{more_seconds / seconds:.1f}",
            ),
            *(f"{megabytes:,.0f}", f"{more_megabytes:,.0f}", f"{more_megabytes / megabytes:.1f}"),
        )


def main() -> None:
    common.print_machine("pandas", "pyarrow")
    common.print_header("Ids", "Reader", "1M, s", "10M, s", "Growth", "1M, MB", "10M, MB", "Growth")
    with tempfile.TemporaryDirectory() as folder:
        compare(Path(folder), "numbers", "")
        compare(Path(folder), "text", "user_")


if __name__ == "__main__":
    main()
