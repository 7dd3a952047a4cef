"""Which latent factor explains each edge, and whether that answer can be trusted.

``named`` and ``found`` train the two kinds of model. The rest serves both: ``explanation`` gives
each link a reason, ``descriptions`` tell each factor's ``patterns``, ``neighbourhood`` gives the
``facts`` about one of the ``nodes``, and ``metrics`` and ``spectra`` measure factors.
"""

from disen_dgl.data.datasets.planted import Planted, planted
from disen_dgl.factors.explanation import Explanation, explain
from disen_dgl.factors.metrics import Agreement, Score, agreement, correlations, score
from disen_dgl.factors.neighbourhood import why

__all__ = [
    "Agreement",
    "Explanation",
    "Planted",
    "Score",
    "agreement",
    "correlations",
    "explain",
    "planted",
    "score",
    "why",
]
