"""A loaded graph as plain values under its ids."""

from disen_dgl.data.container import provenance_of


def pairs(data):
    """Each edge's listed weight, or 1. An undirected edge comes once, in sorted order."""
    weights = provenance_of(data).weights
    ends = (data.ids[each.numpy()] for each in data.graph.edges())
    return {
        (source, target): 1 if weights is None else weights[place]
        for place, (source, target) in enumerate(zip(*ends, strict=True))
        if data.directed or source < target
    }


def features(data):
    return dict(zip(data.ids, data.features.to_dense().tolist(), strict=True))


def labels(data):
    if data.multilabel:
        names = [{data.class_names[c] for c in row.nonzero()} for row in data.labels]
    else:
        names = [(*data.class_names, None)[place] for place in data.labels]
    return dict(zip(data.ids, names, strict=True))


def notes(data):
    return " ".join(data.notes)
