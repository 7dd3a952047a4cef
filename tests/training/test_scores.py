import pytest
import torch

from disen_dgl.training.scores import scores_for


def scored(logits, labels):
    scores = scores_for(labels.dim() == 2)
    return {name: score(torch.tensor(logits), labels) for name, score in scores.items()}


def test_single_label():
    scores = scored([[1.0, 0], [1, 0], [1, 0], [0, 1]], torch.tensor([0, 0, 1, 1]))
    assert scores == pytest.approx({"accuracy": 3 / 4, "macro_f1": (4 / 5 + 2 / 3) / 2})


def test_several_labels():
    # Top k predicts {0, 1} and {2}; the threshold predicts {0} and nothing.
    labels = torch.tensor([[True, False, True], [False, False, True]])
    assert scored([[3.0, -1, -2], [-3, -2, -1]], labels) == pytest.approx(
        {
            "micro_f1": 2 / 3,
            "macro_f1": (1 + 0 + 2 / 3) / 3,
            "micro_f1_thresholded": 1 / 2,
            "macro_f1_thresholded": 1 / 3,
        }
    )
