"""Zachary's karate club (1977), from networkx's copy, without its weights."""

import networkx as nx
import numpy as np

from disen_dgl.data.ids import numbered_ids
from disen_dgl.data.labels import labels_from_array
from disen_dgl.data.raw import RawGraph


def read_karate() -> RawGraph:
    club = nx.karate_club_graph()
    sources, targets = np.array(club.edges).T
    return RawGraph(
        origin="karate",
        ids=numbered_ids(len(club)),
        sources=sources,
        targets=targets,
        undirected=True,
        labels=labels_from_array(np.array([side for _, side in club.nodes("club")]), "karate"),
    )
