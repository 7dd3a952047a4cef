"""Baselines without a network: embeddings with a logistic regression, and label propagation.

The walks are DGL's, and the skip-gram model is gensim's: pip install '.[benchmarks]'.
"""

import functools
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import experiments
import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize

from disen_dgl._dgl import dgl
from disen_dgl.fitting.registry import task_for
from disen_dgl.training.settings.groups import Settings

warnings.filterwarnings("ignore", "Label not")  # a rare label may have no training node

WALKS, LENGTH, WIDTH = 10, 80, 128  # node2vec's


def scored(data: Any, logits: torch.Tensor) -> experiments.Scores:
    """Score every node's logits as ``fit`` would a network's."""
    task, settings = task_for(data), Settings()
    valid, test = (
        task.reported_scores(logits[nodes], nodes, settings)
        for nodes in (data.valid_nodes, data.test_nodes)
    )
    return {"valid": valid[task.metric(settings)], **test}


def random_walks(data: Any, seed: int, p: float, q: float) -> list[np.ndarray]:
    """Return node2vec's walks from every node, which ignore the edges' weights."""
    dgl.seed(seed)
    nodes = len(data.ids)
    starts = torch.from_numpy(np.random.default_rng(seed).permutation(WALKS * nodes) % nodes)
    walks = dgl.sampling.node2vec_random_walk(data.graph.long(), starts, p, q, LENGTH - 1)
    return [walk[walk >= 0] for walk in walks.numpy()]


def skip_gram(walks: list[np.ndarray], nodes: int, window: int, seed: int) -> np.ndarray:
    """Return a vector for each node, which predicts the nodes near it in the walks."""
    from gensim.models import Word2Vec

    names = np.arange(nodes).astype(str).astype(object)
    model = Word2Vec(
        [names[walk].tolist() for walk in walks], vector_size=WIDTH, window=window, sg=1,
        min_count=0, epochs=1, seed=seed, workers=1,
    )  # fmt: skip
    return model.wv[names.tolist()]


def embedding(data: Any, seed: int, window: int, p: float, q: float) -> np.ndarray:
    """Return the nodes' vectors. They need no labels, so every split shares them."""

    def write(file: BinaryIO) -> None:
        np.save(file, skip_gram(random_walks(data, seed, p, q), len(data.ids), window, seed))

    key = ["embedding", data.name, data.num_edges, seed, window, p, q]
    return np.load(experiments.kept_file(key, write))


@dataclass(frozen=True)
class Embedding:
    """A logistic regression on an embedding. ``c`` is the inverse of its penalty."""

    choices: Sequence[Mapping[str, Any]]

    def __call__(self, data: Any, seed: int, **choice: Any) -> experiments.Scores:
        run = functools.partial(self._run, data, seed, **choice)
        return experiments.kept([*experiments.graph_key(data), seed, choice], run)

    def _run(self, data: Any, seed: int, c: float, **walks: Any) -> experiments.Scores:
        vectors = embedding(data, seed, **walks)
        vectors = normalize(vectors - vectors.mean(0))
        classifier = OneVsRestClassifier(LogisticRegression(C=c, max_iter=300))
        classifier.fit(vectors[data.train_nodes], data.labels[data.train_nodes].numpy())
        return scored(data, torch.from_numpy(classifier.predict_proba(vectors)).logit(1e-12))


INVERSE_PENALTIES = (1, 10, 100)
DEEPWALK = Embedding(experiments.grid({"window": 10, "p": 1, "q": 1}, c=INVERSE_PENALTIES))
# With a window of 1, a long walk's pairs are the edges: LINE's second-order objective.
LINE = Embedding(experiments.grid({"window": 1, "p": 1, "q": 1}, c=INVERSE_PENALTIES))


def node2vec(p: float, q: float) -> Embedding:
    return Embedding(experiments.grid({"window": 10, "p": p, "q": q}, c=INVERSE_PENALTIES))


class LabelPropagation:
    choices = experiments.grid({}, alpha=(0.5, 0.9, 0.99), k=(10, 50))

    def __call__(self, data: Any, seed: int, alpha: float, k: int) -> experiments.Scores:
        known = torch.zeros(len(data.ids), data.num_classes)
        known[data.train_nodes, data.labels[data.train_nodes]] = 1
        return scored(data, dgl.nn.LabelPropagation(k, alpha)(data.graph, known))
