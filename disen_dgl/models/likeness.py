"""Refuses a graph on which a model's answers would be wrong without any sign of it."""

from disen_dgl.data.container import GraphData
from disen_dgl.data.profile import edge_counts, profile_of
from disen_dgl.data.tables.table import listed
from disen_dgl.errors import InputError
from disen_dgl.models.memberships import respelled, were_there
from disen_dgl.storage.model_files import Description

_CONFIRM = "If it is right as it is, pass --as-is."
_OTHER_UNIT = 10  # times the usual size
_EMPTIED = 1 / 3
_WELL_FILLED = 0.5
_FEWEST_KNOWN = 10  # nodes


def check_like_training(description: Description, data: GraphData) -> None:
    """Refuse a piece of training's graph, and columns that are not as they were."""
    trained = description.profile
    # A relation without edges, or a graph without any, is a way to ask what the rest would say.
    counts = zip(trained.get("edges", ()), edge_counts(data), strict=False)
    edges = sum(then for then, now in counts if now)
    if data.num_edges < edges:
        known = were_there(description.splits, data)
        usual = edges / trained["nodes"]
        here = known[data.adjacency.ends()].sum() / 2 / max(known.sum(), 1)
        if known.sum() >= _FEWEST_KNOWN and here < usual / 2:
            raise InputError(
                f"{data.name} looks like a piece of the graph of training: its known nodes have "
                f"{here:.1f} links each, and had {usual:.1f}. An answer depends on the neighbours' "
                "links and rows too, so give the whole graph with the new rows added, and pick "
                f"nodes with --only or --only-file. {_CONFIRM}"
            )
    check_columns(description, data)


def check_columns(description: Description, data: GraphData) -> None:
    """Refuse a column that is in another unit than in training, or says far less."""
    trained = description.profile.get("inputs", {})
    for name, here in profile_of(data)["inputs"].items() if trained else ():
        if not (usual := trained.get(name)):
            continue
        if usual["filled"] >= _WELL_FILLED and here["filled"] < _EMPTIED * usual["filled"]:
            raise InputError(
                f"In {data.name}, {name} has values that the model knows for {here['filled']:.0%} "
                f"of the nodes, and in training for {usual['filled']:.0%}. Give every node's row, "
                f"the neighbours' too, and write the values as in training. {_CONFIRM}"
            )
        sizes = (here["size"], usual["size"])
        if all(sizes) and max(sizes) >= _OTHER_UNIT * min(sizes):
            raise InputError(
                f"In {data.name}, the usual size of {name} is {sizes[0]:g}, and in training it was "
                f"{sizes[1]:g}. Give it in the unit of training. {_CONFIRM}"
            )


def check_ids(description: Description, data: GraphData) -> None:
    """Refuse training's nodes under other ids, since they would pass for new ones."""
    if not description.splits:
        return
    if len(ids := respelled(description.splits, data)):
        raise InputError(
            f"Some ids of {data.name}, such as {listed(ids[:3])}, were spelled otherwise in "
            f"training, as 007 is for 7. Write them as they were. {_CONFIRM}"
        )
    same_graph = description.profile.get("degrees") == profile_of(data)["degrees"]
    if same_graph and data.num_edges and were_there(description.splits, data).mean() < 0.5:
        raise InputError(
            f"{data.name} looks like the graph of training with other ids, so what was trained on "
            f"would be scored as unseen. Give the ids of training. {_CONFIRM}"
        )
