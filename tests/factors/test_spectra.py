import networkx as nx
import numpy as np
import pytest
import torch

from disen_dgl import fit, load, model_spectrum, spectral
from disen_dgl.factors.spectra import channel_spectra


def test_uniform_routing_gives_the_graphs_own_spectrum():
    data = load(nx.karate_club_graph())
    analysis = spectral.analyze(data, 5)
    for channel in channel_spectra(data, torch.full((156, 4), 0.25), analysis):
        np.testing.assert_allclose(channel.eigenvalues, analysis.eigenpairs.values)
        assert (channel.fiedler_overlap, channel.leading_overlap) == pytest.approx((1, 1))


def test_a_channel_for_each_direction_of_a_grid():
    data = load(nx.convert_node_labels_to_integers(nx.grid_2d_graph(4, 6)))
    sources, targets = data.graph.edges()
    along = ((sources - targets).abs() == 1).float()
    channels = channel_spectra(data, torch.stack([along, 1 - along], 1), spectral.analyze(data, 8))
    assert [int(np.sum(channel.eigenvalues == 1)) for channel in channels] == [4, 6]
    assert [channel.share for channel in channels] == pytest.approx([20 / 38, 18 / 38])


def test_sgc_is_a_low_pass_filter():
    data = load("karate")
    found = model_spectrum(fit(data, model="sgc", layers=8).model, data, spectral.analyze(data))
    assert found.logits.fiedler_share > 0.85
    assert not found.channels
