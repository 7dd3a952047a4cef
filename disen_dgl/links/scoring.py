"""Scores a ranking of hidden links against random pairs, and against hard ones."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import digamma
from sklearn.metrics import average_precision_score

from disen_dgl.links import negatives
from disen_dgl.links.link_set import Array, LinkSet, Pairs
from disen_dgl.links.networks import PairInputs, Scorer
from disen_dgl.links.splits import MOST_SCORED
from disen_dgl.links.visible import VisibleGraph

HARD = "hard_"
HEURISTICS = ("common-neighbours", "resource-allocation", "adamic-adar")
_HARD_FOR_EACH_LINK, _MOST_HARD = 20, 100_000


def _places(links: Array, others: Array) -> tuple[Array, Array]:
    """Return how many others score above each link, and how many places it could have after them.

    Each of those counts equally, since a count of neighbours ties often, and would otherwise seem
    worse than chance.
    """
    ordered = np.sort(others)
    below, not_above = ordered.searchsorted(links, "left"), ordered.searchsorted(links, "right")
    return len(others) - not_above, 1 + not_above - below


def _hits(count: int, links: Array, others: Array) -> float | None:
    """Return the share of the links that score above all but ``count - 1`` of the others.

    With few others there is none, since most links would do so by chance.
    """
    above, places = _places(links, others)
    return float(((count - above) / places).clip(0, 1).mean()) if len(others) >= 2 * count else None


def _mean_reciprocal_rank(links: Array, others: Array) -> float:
    above, places = _places(links, others)
    return float(np.mean((digamma(above + places + 1) - digamma(above + 1)) / places))


def _average_precision(links: Array, others: Array) -> float:
    is_link = np.arange(len(links) + len(others)) < len(links)
    return float(average_precision_score(is_link, np.append(links, others)))


MEASURES: dict[str, Callable[[Array, Array], float | None]] = {
    "hits_at_10": functools.partial(_hits, 10),
    "hits_at_100": functools.partial(_hits, 100),
    "mrr": _mean_reciprocal_rank,
    "average_precision": _average_precision,
}
METRICS = (*MEASURES, *(HARD + name for name in MEASURES))


@dataclass(frozen=True, eq=False)
class HeldOutLinks:
    """Links that ``graph`` lacks, and unlinked pairs to rank them against.

    There are as many random pairs as links. The hard pairs are two steps apart, or three in a
    two-sided graph, and are ranked against the links that are as near.

    Attributes:
        known: These links and the graph's. No pair that they are ranked against is among these.
        seed: Decides those pairs.
    """

    graph: VisibleGraph
    hidden: LinkSet
    known: LinkSet
    seed: int

    @functools.cached_property
    def scorable(self) -> LinkSet:
        return self.hidden.where(negatives.scorable(self.graph.links, self.hidden.pairs))

    @functools.cached_property
    def pairs(self) -> Pairs:
        """The links that are scored: all that can be, or a sample of many."""
        return _sample(self.scorable)

    @functools.cached_property
    def links(self) -> list[PairInputs]:
        return list(self.graph.in_chunks(self.pairs))

    @functools.cached_property
    def like_training(self) -> tuple[list[PairInputs], list[PairInputs]]:
        """The links, scorable or not, and negative samples as training draws them: for a loss."""
        graph = self.graph
        links = _sample(self.hidden)
        about = (graph.links, self.known, graph.allowed, links.shape[1], self._random(0))
        return [*graph.in_chunks(links)], [*graph.in_chunks(negatives.for_training(*about))]

    @property
    def near(self) -> Array:
        """Whether each link is as near as the hard pairs."""
        return np.concatenate([self.graph.heuristic(0, each) > 0 for each in self.links])

    def ranked(self, scorer: Scorer, hard: bool) -> tuple[Array, Array]:
        """Return the scores of the links, and those of the pairs that they are ranked against."""
        links, others = (
            np.concatenate([*map(scorer, chunks)])
            for chunks in (self.links, self._hard_pairs if hard else self._random_pairs)
        )
        return links[self.near] if hard else links, others

    def score(self, scorer: Scorer, metric: str) -> float | None:
        return measured(metric, *self.ranked(scorer, metric.startswith(HARD)))

    def scores(self, scorer: Scorer) -> dict[str, float]:
        """Return each metric for which there are both links and pairs."""
        ranked = {hard: self.ranked(scorer, hard) for hard in (False, True)}
        found = {name: measured(name, *ranked[name.startswith(HARD)]) for name in METRICS}
        return {name: score for name, score in found.items() if score is not None}

    def heuristic(self, name: str) -> Scorer:
        return functools.partial(self.graph.heuristic, HEURISTICS.index(name))

    @functools.cached_property
    def _random_pairs(self) -> list[PairInputs]:
        graph = self.graph
        about = (graph.links, self.known, graph.allowed, self.pairs.shape[1], self._random(1))
        return list(graph.in_chunks(negatives.random_pairs(*about)))

    @functools.cached_property
    def _hard_pairs(self) -> list[PairInputs]:
        graph = self.graph
        count = min(_HARD_FOR_EACH_LINK * int(self.near.sum()), _MOST_HARD)
        about = (graph.links, self.known, graph.allowed, graph.steps)
        return list(graph.in_chunks(negatives.near_pairs(*about, count, self._random(2))))

    def _random(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose])


@dataclass(frozen=True, eq=False)
class SplitGraph:
    """A graph whose links are split.

    Attributes:
        whole: The graph with all links.
        splits: Each link's.
        shown: The links that may be seen.
    """

    whole: VisibleGraph
    splits: Array
    shown: LinkSet

    @functools.cached_property
    def nodes(self) -> Array:
        """Those that are kept: a node without features is not there for held-out links alone."""
        return np.asarray((self.shown.degrees > 0) | bool(self.whole.content.reduced.shape[1]))

    @functools.cached_property
    def visible(self) -> VisibleGraph:
        content = self.whole.content
        if not self.nodes.all():
            content = content._replace(reduced=content.reduced[self.nodes])
        return replace(self.whole, links=self.shown.among(self.nodes), content=content)

    def held_out(self, split: int) -> HeldOutLinks:
        """Return a split's links. Those of later splits have no part in it."""
        links = self.whole.links
        hidden = links.where((self.splits == split) & ~self.shown.has(links.pairs))
        known = links.where(self.splits <= split)
        return HeldOutLinks(self.visible, hidden.among(self.nodes), known.among(self.nodes), split)


def _sample(links: LinkSet) -> Pairs:
    return links.pairs_of(links.keys[np.sort(links.hashes().argsort()[:MOST_SCORED])])


def measured(metric: str, links: Array, others: Array) -> float | None:
    return MEASURES[metric.removeprefix(HARD)](links, others) if len(links) * len(others) else None
