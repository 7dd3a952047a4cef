import collections
import os
import pickle

import numpy as np
import pytest
from scipy import sparse

from disen_dgl import InputError, load
from disen_dgl.data.readers.planetoid import PARTS


@pytest.fixture
def folder(tmp_path):
    """Six nodes in Planetoid's layout. Node 4 is in no list, and the test nodes are unsorted."""
    rows = {
        "allx": sparse.csr_matrix([[1.0, 0], [2, 0], [3, 0]]),
        "tx": sparse.csr_matrix([[0, 5.0], [0, 3]]),
        "ally": np.array([[1, 0], [0, 1], [1, 0]]),
        "ty": np.array([[0, 1], [1, 0]]),
        "y": np.array([[1, 0]]),
        "graph": collections.defaultdict(list, {0: [1, 1], 1: [0, 1], 2: [5], 3: [], 4: [], 5: []}),
    }
    for part, value in rows.items():
        (tmp_path / f"ind.cora.{part}").write_bytes(pickle.dumps(value, protocol=4))
    (tmp_path / "ind.cora.test.index").write_text("5\n3\n")
    return tmp_path


def test_values(folder):
    data = load("cora", data_dir=folder)
    assert data.features.to_dense().tolist() == [[1, 0], [2, 0], [3, 0], [0, 3], [0, 0], [0, 5]]
    assert data.labels.tolist() == [0, 1, 0, 0, -1, 1]
    split = (data.train_nodes, data.valid_nodes, data.test_nodes)
    assert [part.tolist() for part in split] == [[0], [1, 2], [3, 5]]
    assert [ends.tolist() for ends in data.graph.edges()] == [[0, 1, 2, 5], [1, 0, 5, 2]]
    assert (data.self_loops, data.duplicates) == (1, 1)


@pytest.mark.parametrize("part", PARTS)
def test_truncated_or_missing_file_is_named(folder, part):
    path = folder / f"ind.cora.{part}"
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"Cannot read {path}: "):
        load("cora", data_dir=folder)
    path.unlink()
    with pytest.raises(InputError, match=f"{path} is missing"):
        load("cora", data_dir=folder)


def test_pickle_runs_no_code(folder):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(folder / "ran"),)

    (folder / "ind.cora.graph").write_bytes(pickle.dumps(MakesFolder()))
    with pytest.raises(InputError, match="mkdir, which is not allowed"):
        load("cora", data_dir=folder)
    assert not (folder / "ran").exists()


def test_infinite_feature(folder):
    (folder / "ind.cora.tx").write_bytes(pickle.dumps(sparse.csr_matrix([[0, np.inf], [0, 1]]), 4))
    with pytest.raises(InputError, match=r"row 5 .* NaN or infinite"):
        load("cora", data_dir=folder)
