"""Baselines that are no networks: embeddings with a logistic regression, and label propagation.

The walks are DGL's, and the skip-gram model is gensim's: pip install '.[benchmarks]'.
"""

import functools
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import experiments
import numpy as np
import torch
from disen_dgl.training.tasks.scores import scores_for
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize

from disen_dgl._dgl import dgl
from disen_dgl.io.writing import replacing

warnings.filterwarnings("ignore", "Label not")  # a rare label may have no training node

WALKS, LENGTH, WIDTH = 10, 80, 128  # node2vec's


def scored(data: Any, logits: torch.Tensor) -> experiments.Scores:
    scores = scores_for(data.multilabel)
    valid, test = ((logits[n], data.labels[n]) for n in (data.valid_nodes, data.test_nodes))
    first = next(iter(scores.values()))
    return {"valid": first(*valid), **{name: score(*test) for name, score in scores.items()}}


def embedding(data: Any, seed: int, window: int, p: float, q: float) -> np.ndarray:
    """On the graph without its weights. It needs no labels, so every split shares it."""
    from gensim.models import Word2Vec

    path = experiments.FOLDER / f"{data.name}-{seed}-{window}-{p}-{q}.npy"
    if not path.exists():
        dgl.seed(seed)
        graph, nodes = data.graph.long(), len(data.ids)
        starts = torch.from_numpy(np.random.default_rng(seed).permutation(WALKS * nodes) % nodes)
        walks = dgl.sampling.node2vec_random_walk(graph, starts, p, q, LENGTH - 1)
        names = np.array(range(nodes)).astype(str).astype(object)
        sentences = [names[walk[walk >= 0]].tolist() for walk in walks.numpy()]
        model = Word2Vec(
            sentences, vector_size=WIDTH, window=window, sg=1, min_count=0, epochs=1, seed=seed,
            workers=1,
        )  # fmt: skip
        with replacing(path) as file:
            np.save(file, model.wv[names.tolist()])
    return np.load(path)


@dataclass(frozen=True)
class Embedding:
    choices: Sequence[Mapping[str, Any]]

    def __call__(self, data: Any, seed: int, **choice: Any) -> experiments.Scores:
        run = functools.partial(self._run, data, seed, **choice)
        return experiments.kept([*experiments.identity(data), seed, choice], run)

    def _run(self, data: Any, seed: int, c: float, **walks: Any) -> experiments.Scores:
        vectors = embedding(data, seed, **walks)
        vectors = normalize(vectors - vectors.mean(0))
        classifier = OneVsRestClassifier(LogisticRegression(C=c, max_iter=300))
        classifier.fit(vectors[data.train_nodes], data.labels[data.train_nodes].numpy())
        return scored(data, torch.from_numpy(classifier.predict_proba(vectors)).logit(1e-12))


_C = (1, 10, 100)
DEEPWALK = Embedding(experiments.grid({"window": 10, "p": 1, "q": 1}, c=_C))
# With a window of 1, a long walk's pairs are the edges: LINE's second-order objective.
LINE = Embedding(experiments.grid({"window": 1, "p": 1, "q": 1}, c=_C))


def node2vec(p: float, q: float) -> Embedding:
    return Embedding(experiments.grid({"window": 10, "p": p, "q": q}, c=_C))


class LabelPropagation:
    choices = experiments.grid({}, alpha=(0.5, 0.9, 0.99), k=(10, 50))

    def __call__(self, data: Any, seed: int, alpha: float, k: int) -> experiments.Scores:
        known = torch.zeros(len(data.ids), data.num_classes)
        known[data.train_nodes, data.labels[data.train_nodes]] = 1
        return scored(data, dgl.nn.LabelPropagation(k, alpha)(data.graph, known))
