"""Zachary's karate club (1977), from networkx's copy, without its weights."""

import networkx as nx
import numpy as np

from disen_dgl.data.building import RawGraph
from disen_dgl.data.splits import random_split


def read_karate() -> RawGraph:
    club = nx.karate_club_graph()
    sources, targets = np.array(club.edges).T
    names, labels = np.unique([side for _, side in club.nodes("club")], return_inverse=True)
    return RawGraph(
        nodes=len(club),
        sources=sources,
        targets=targets,
        labels=labels.astype(np.int64),
        class_names=tuple(names.tolist()),
        split=random_split(labels, train_share=0.6),
    )
