import numpy as np
import pytest
import scipy.io
from graphs import features, labels, links, notes
from scipy import sparse

from disen_dgl import InputError, fit, load

EDGES = np.array([[0, 1], [1, 2], [2, 3]])
MATRIX = sparse.csr_array((np.ones(3), EDGES.T), (4, 4))
X = np.arange(8.0).reshape(4, 2)


@pytest.fixture(params=["npz", "mat"])
def saved(request, tmp_path):
    def save(**arrays):
        path = tmp_path / f"g.{request.param}"
        if request.param == "mat":
            scipy.io.savemat(path, arrays)
            return path
        for name in [name for name in arrays if sparse.issparse(arrays[name])]:
            matrix, parts = arrays.pop(name), ("data", "indices", "indptr", "shape")
            arrays.update({f"{name}.{part}": getattr(matrix, part) for part in parts})
        np.savez(path, **arrays)
        return path

    return save


def split_of(data):
    return [part.tolist() for part in (data.train_nodes, data.valid_nodes, data.test_nodes)]


@pytest.mark.parametrize(
    "edges",
    [
        {"edges": EDGES},
        {"edge_index": EDGES.T},
        {"src": EDGES[:, 0], "dst": EDGES[:, 1]},
        {"G": MATRIX},
    ],
)
def test_edges_in_any_form_with_square_features(saved, edges):
    data = load(saved(**edges, node_features=np.eye(4) + 1, y=[7, 7, 9, -1], year=[1, 2, 3, 4]))
    assert (links(data), list(labels(data).values())) == ("0-1 1-2 2-3", ["7", "7", "9", None])
    assert features(data)["1"] == [1, 2, 1, 1]
    assert "Not used: 'year'" in notes(data)


def test_edges_that_count_from_one(saved):
    data = load(saved(edges=EDGES + 1, x=X, edge_weight=[1, 2, 3]))
    assert (links(data), features(data)["1"]) == ("1-2:1 2-3:2 3-4:3", [0, 1])
    with pytest.raises(InputError, match="4 nodes, but its edges join 10 to 13"):
        load(saved(edges=EDGES + 10, x=X))
    assert (
        links(load(saved(edges=EDGES + 10, x=X, who=[13, 12, 11, 10]), key="ids=who"))
        == "10-11 11-12 12-13"
    )


def test_each_stored_split(saved):
    masks = np.eye(4, dtype=bool)[[[0, 1], [1, 2], [2, 3]]]
    for stored in (masks, masks.transpose(0, 2, 1)):
        path = saved(
            edges=EDGES,
            y=[0, 1, 0, 1],
            train_masks=stored[0],
            val_masks=stored[1],
            test_masks=stored[2],
        )
        assert [split_of(load(path, fold=fold)) for fold in (None, 1)] == [
            [[0], [1], [2]],
            [[1], [2], [3]],
        ]
    assert "has 2 splits, and number 0 is used" in notes(load(path))
    with pytest.raises(InputError, match="no split 2 for --fold"):
        load(path, fold=2)
    listed = saved(A=MATRIX, y=[0, 1, 0, 1], idx_train=[3, 2], idx_val=[0], idx_test=[1])
    assert split_of(load(listed)) == [[2, 3], [0], [1]]


def test_sparse_labels(saved):
    data = load(saved(adj_matrix=MATRIX, labels=sparse.csr_array([[1, 1], [0, 1], [1, 0], [0, 0]])))
    assert list(labels(data).values()) == [{"0", "1"}, {"1"}, {"0"}, set()]


def test_keys_name_the_parts_and_a_model_keeps_them(saved):
    path = saved(P=MATRIX, Q=MATRIX @ MATRIX, info=[[1, 5], [2, 6], [0, 7], [1, 9]])
    with pytest.raises(InputError, match=r"which array .* --key edges="):
        load(path)
    options = {"key": ["edges=Q", "nodes=info"], "node_columns": "team,age", "missing": "team=0"}
    data = load(path, **options, label="team")
    assert (links(data), list(labels(data).values())) == ("0-2 1-3", ["1", "2", None, "1"])
    model = fit(data, model="gcn", epochs=1).model
    assert model.predict(path).equals(model.predict(data))
    with pytest.raises(InputError, match="no 'R' for --key"):
        load(path, key="edges=R")


def test_facebook100s_table_holds_codes(saved):
    table = np.ones((4, 7), int)
    table[:, 4] = [101, 0, 102, 101]
    path = saved(A=MATRIX, local_info=table)
    assert list(labels(load(path, label="dorm")).values()) == ["101", None, "102", "101"]
    assert load(path).num_features == 6 + 2  # the dorm 101, and the rare ones


def test_pickled_array_is_reported_and_not_opened(tmp_path):
    np.savez(tmp_path / "g.npz", edges=EDGES, about=np.array([{}], object))
    assert "pickle can run code: 'about'" in notes(load(tmp_path / "g.npz"))
