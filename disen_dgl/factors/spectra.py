"""A model beside the graph's spectrum: its outputs' frequencies, and each channel's own S."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse

from disen_dgl.data.container import GraphData
from disen_dgl.errors import InputError
from disen_dgl.graph_ops import normalized_adjacency
from disen_dgl.models.inference import EmbeddingModel
from disen_dgl.models.model import TrainedModel
from disen_dgl.spectral.analysis import Profile, Spectrum
from disen_dgl.spectral.eigenpairs import leading_eigenpairs, restricted
from disen_dgl.spectral.matrices import Floats, Matrix


@dataclass(frozen=True, eq=False)
class ChannelSpectrum:
    """The spectrum of the S in which an edge weighs K times its probability of this channel.

    If routing is uniform, that is the graph's own S. Only the largest component counts.

    Attributes:
        share: The mean of its edge probabilities.
        fiedler_overlap: The absolute cosine of its Fiedler vector and the graph's.
        leading_overlap: The share of its leading eigenvectors, after the first, that lies in
            the span of the graph's.
    """

    share: float
    eigenvalues: Floats
    fiedler_overlap: float
    leading_overlap: float


@dataclass(frozen=True, eq=False)
class ModelSpectrum:
    """A profile is None if the signal tells no nodes apart. A baseline has no channels."""

    logits: Profile | None
    hidden: Profile | None
    channels: tuple[ChannelSpectrum, ...]


def model_spectrum(model: TrainedModel, data: GraphData, spectrum: Spectrum) -> ModelSpectrum:
    """Compare a model's outputs and channels with the graph's spectrum.

    Args:
        model: What ``fit`` trained or ``load_model`` opened.
        data: What ``load`` returns.
        spectrum: What ``spectral.analyze(data)`` returns.

    Returns:
        How smooth the ``logits`` and the ``hidden`` layer are, and each channel's own spectrum.

    Example:
        >>> from disen_dgl import fit, load, spectral
        >>> club = load("karate")
        >>> model = fit(club, recipe="paper", channels=2, epochs=5).model
        >>> len(model_spectrum(model, club, spectral.analyze(club)).channels)
        2
    """
    if not isinstance(model, EmbeddingModel) or not isinstance(data, GraphData):
        raise InputError(
            "model_spectrum takes a model with layers, which one of named reasons lacks, and a "
            "graph from load."
        )
    own = model.read_unchecked(data)
    everyone = torch.arange(len(data.ids))
    logits = model.outputs(own, everyone, None)
    hidden = model.outputs(own, everyone, None, embedding=True).flatten(1)
    channels: tuple[ChannelSpectrum, ...] = ()
    if model.network.computation().routing_layers:
        ids, found = map(torch.cat, zip(*model.edge_probabilities(own, None), strict=True))
        p = found.new_zeros(own.num_edges, found.shape[1]).index_add_(0, ids, found)
        channels = channel_spectra(data, p / p.sum(1, keepdim=True), spectrum)
    return ModelSpectrum(spectrum.profile(logits), spectrum.profile(hidden), channels)


def channel_spectra(
    data: GraphData, p: torch.Tensor, spectrum: Spectrum
) -> tuple[ChannelSpectrum, ...]:
    """Return each channel's spectrum, from edge probabilities of shape (edges, K)."""
    ends = tuple(data.adjacency.ends())
    listed = data.provenance.weights
    own = spectrum.largest.vectors
    found = []

    def matrix(values: Any) -> Matrix:
        return restricted(
            sparse.csr_array((values, ends), spectrum.S.shape), spectrum.fiedler.nodes
        )

    present = matrix(np.ones(len(p)))
    weights = present if listed is None else matrix(listed)
    # Dividing by the number of directions gives each pair the mean of its probabilities.
    scale = weights.maximum(weights.T) * (present + present.T).power(-1) * p.shape[1]
    for column in p.double().numpy().T:
        one_way = matrix(column)
        s = normalized_adjacency((one_way + one_way.T) * scale, spectrum.self_loops)
        pairs = leading_eigenpairs(s, own.shape[1])
        cosines = own.T @ pairs.vectors[:, 1:]
        overlaps = float(abs(cosines[1, 0])), float(np.square(cosines).sum(axis=0).mean())
        found.append(ChannelSpectrum(float(column.mean()), pairs.values, *overlaps))
    return tuple(found)
