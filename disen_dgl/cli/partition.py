"""``disen partition``."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from disen_dgl.cli.options import AsJson, GraphName, say
from disen_dgl.cli.reading_flags import reads_graph


@reads_graph
def partition(
    graph: GraphName,
    reading: dict[str, Any],
    parts: Annotated[int, typer.Option(help="One for each host.")],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="A new folder.")],
    as_json: AsJson = False,
) -> None:
    """Split a graph into parts, to train on several hosts."""
    import disen_dgl
    from disen_dgl.distributed.launcher import distdgl_obstacle
    from disen_dgl.io.writing import check_new_folder

    check_new_folder(out)
    say([f"Warning: {obstacle}"] if (obstacle := distdgl_obstacle()) else [])
    data = disen_dgl.load(graph, **reading)
    say(data.notes)
    found = disen_dgl.partition(data, parts, out)
    say([f"Wrote {out}."])
    if as_json:
        print(json.dumps({"parts": parts, **asdict(found)}))
        return
    print(f"{found.method}: {found.cut:.1%} of the edges join two parts")
    for part, (nodes, training) in enumerate(zip(found.nodes, found.train_nodes, strict=True)):
        print(f"part {part}: {nodes:,} nodes, of which {training:,} train")
