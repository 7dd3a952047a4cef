"""``disen info``."""

import json
from typing import Any

from disen_dgl.cli.options import AsJson, GraphName, printable, say
from disen_dgl.cli.reading_flags import reads_graph

_CLASSES_SHOWN = 50


@reads_graph
def info(graph: GraphName, reading: dict[str, Any], as_json: AsJson = False) -> None:
    """Count a graph's nodes, edges, features and classes."""
    from disen_dgl import load, summarize

    data = load(graph, **reading)
    say(data.notes)
    counts = summarize(data)
    if as_json:
        print(json.dumps(counts))
        return
    sizes, homophily = counts.pop("class_sizes"), counts.pop("homophily")
    typed = {key: counts.pop(key) for key in ("node_types", "relations") if key in counts}
    for key, value in counts.items():
        print(f"{key.replace('_', ' '):<13}{_shown(value)}")
    for key, members in typed.items():
        print(f"{key.replace('_', ' ')}:")
        print("\n".join(f"{count:>11,}  {printable(name)}" for name, count in members.items()))
    if not counts["features"]:
        print("With no features, each node is described by its adjacency row.")
    if homophily is not None:
        print(f"{homophily:.1%} of the edges between labelled nodes lie within a class.")
    labelled = max(counts["nodes"] - counts["unlabelled"], 1)
    for name in sorted(sizes, key=sizes.get, reverse=True)[:_CLASSES_SHOWN]:
        print(f"{sizes[name]:>11,}{sizes[name] / labelled:>8.1%}  {printable(name)}")
    if len(sizes) > _CLASSES_SHOWN:
        print(f"--json lists all {len(sizes):,} classes.")


def _shown(value: bool | int | str) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return printable(value) if isinstance(value, str) else f"{value:,}"
