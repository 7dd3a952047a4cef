"""``disen info``."""

import json

from disen_dgl.cli.options import AsJson, DataDir, GraphName


def info(graph: GraphName, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Count a graph's nodes, edges, features and classes."""
    from disen_dgl import load
    from disen_dgl.data.summary import summarize

    counts = summarize(load(graph, data_dir=data_dir))
    if as_json:
        print(json.dumps(counts))
        return
    for key, value in counts.items():
        print(f"{key.replace('_', ' '):<13}{_shown(value)}")
    if not counts["features"]:
        print("With no features, each node is described by its adjacency row.")


def _shown(value: bool | int | str) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value if isinstance(value, str) else f"{value:,}"
