"""Zachary's karate club (1977), from networkx's copy, without its weights."""

import networkx as nx
import numpy as np

from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.prepare.ids import numbered_ids
from disen_dgl.data.prepare.labels import labels_from_array


def read_karate() -> ParsedGraph:
    club = nx.karate_club_graph()
    sources, targets = np.array(club.edges).T
    return ParsedGraph(
        origin="karate",
        ids=numbered_ids(len(club)),
        sources=sources,
        targets=targets,
        undirected=True,
        labels=labels_from_array(np.array([side for _, side in club.nodes("club")]), "karate"),
    )
