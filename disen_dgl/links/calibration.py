"""From a scorer's log-odds to probabilities, which add up to about the links that are found."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from disen_dgl.links.candidates import candidates
from disen_dgl.links.link_set import Array
from disen_dgl.links.negatives import HIDDEN_SHARE
from disen_dgl.links.networks import Scorer
from disen_dgl.links.scoring import HeldOutLinks

_NODES, _CANDIDATES = 3000, 60  # for each of them
_FEWEST_JUDGED = 300  # pairs
_PRIOR_LINKS = 10  # which keep a few lucky finds from moving the scores far


def correction(validation: HeldOutLinks, scorer: Scorer) -> float:
    """Return the log of the validation links among the top proposals, over those promised.

    A scorer has seen its training links in many epochs, and may be too sure of pairs like them.
    """
    graph, hidden = validation.graph, validation.hidden
    nodes = np.sort(graph.links.node_hashes.argsort()[:_NODES])
    keys = graph.links.keys_of(candidates(graph, nodes, min(_CANDIDATES, graph.links.nodes)))
    pairs = graph.links.pairs_of(np.unique(keys))
    log_odds = graph.scores(scorer, pairs)
    is_link = hidden.has(pairs)
    top = np.argsort(-log_odds)[: max(_FEWEST_JUDGED, int(is_link.sum()))]
    promised = special.expit(log_odds[top] + np.log(len(hidden) / len(graph.links) / HIDDEN_SHARE))
    return float(np.log((is_link[top].sum() + _PRIOR_LINKS) / (promised.sum() + _PRIOR_LINKS)))


def link_probabilities(log_odds: Array, details: Mapping[str, Any]) -> Array:
    """Return the probability of a link, if the graph lacks ``HIDDEN_SHARE`` of its links.

    Training found its hidden links among pairs of which others were links too: those held out,
    and those that the graph lacks. With p for the chance of a link, its odds were therefore
    ``hidden * p / (1 - trained * p)``, and those wanted are ``HIDDEN_SHARE * p / (1 - p)``. The
    first has a ceiling, which an estimate may pass, so the inverse is taken to the first order.

    Its factor ``1 / trained`` is due in full if the other links say nothing new of p, and not at
    all if they only add paths, which the prior counts. Real graphs lie between: its root is taken.
    """
    if "training_share" not in details:  # a model of format 3 gives the scores that it gave
        return np.asarray(special.expit(log_odds))
    log_odds = log_odds + details.get("correction", 0)
    trained = (1 - HIDDEN_SHARE) * details["training_share"]
    hidden = HIDDEN_SHARE * trained
    crowding = np.exp(log_odds.clip(max=0)) * (1 - trained) / hidden
    return np.asarray(special.expit(log_odds - np.log(trained) / 2 + crowding), log_odds.dtype)
