import pytest
import torch
from literal import assert_near, random_graph

from disen_dgl import DisenGCN
from disen_dgl.nn.dropout import dropout
from disen_dgl.nn.features import normalize_rows
from disen_dgl.nn.projection import Projection


@pytest.fixture
def dense():
    values = torch.randn(20, 9) * (torch.rand(20, 9) < 0.3)
    values[[0, -1]] = values[:, [0, -1]] = 0
    return values


@pytest.mark.filterwarnings("ignore:Sparse CSR")
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_sparse_projection_equals_the_dense_one(dense, layout):
    projection, upstream = Projection(9, 5), torch.randn(20, 5)
    outputs = [projection(x) for x in (dense.to_sparse(layout=layout), dense)]
    assert_near(*outputs)
    assert_near(*(torch.autograd.grad(y, projection.weight, upstream)[0] for y in outputs))


def test_sparse_features_edited_in_place(dense):
    projection, features = Projection(9, 5), dense.to_sparse()
    projection(features)
    features.copy_(dense.flip(0).to_sparse())
    assert_near(projection(features), projection(dense.flip(0)))


@pytest.mark.parametrize(("norm", "power"), [("l1", 1), ("l2", 2)])
def test_rows_are_scaled_to_length_one(dense, norm, power):
    expected = (dense / dense.norm(power, dim=1, keepdim=True)).nan_to_num()
    assert_near(normalize_rows(dense, norm), expected)
    assert_near(normalize_rows(dense.to_sparse(), norm).to_dense(), expected)


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.8])
def test_dropout_drops_its_rate_in_every_column_and_keeps_the_mean(rate):
    ones = torch.ones(20_001, 4)
    for dropped in (dropout(ones, rate, True), dropout(ones.to_sparse(), rate, True).to_dense()):
        assert (dropped == 0).float().mean(0).tolist() == pytest.approx([rate] * 4, abs=0.015)
        assert dropped.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], rel=1e-3)
    assert dropout(ones, rate, False) is ones


def test_features_too_wide_to_be_dense():
    nodes = 200_000  # 160 GB as a dense matrix
    identity = torch.arange(nodes).repeat(2, 1)
    features = torch.sparse_coo_tensor(identity, torch.ones(nodes), check_invariants=True)
    model = DisenGCN(nodes, 2, 2, 16, 1, input_dropout=0.5, feature_norm="l2")
    model(random_graph(nodes), features).square().sum().backward()
    reached = model.layers[0].fc.weight.grad.any(1).float().mean()
    assert reached == pytest.approx(0.5, abs=0.01)
