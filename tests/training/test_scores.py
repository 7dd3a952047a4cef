import pytest
import torch

from disen_dgl.training.tasks.scores import class_recalls, scores_for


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


def test_ranking_metrics_judge_the_rarer_of_two_classes():
    logits = torch.tensor([[3.0, 0], [2, 0], [1, 0], [0, 0], [-1, 0]])
    labels = torch.tensor([0, 1, 0, 1, 1])
    assert scores_for(False, "roc_auc")["roc_auc"](logits, labels) == pytest.approx(5 / 6)
    precision = scores_for(False, "average_precision")["average_precision"]
    assert precision(logits, labels) == pytest.approx((1 + 2 / 3) / 2)


def test_recall_leaves_out_absent_classes():
    logits = torch.eye(3)[[0, 2, 2, 2]]
    assert class_recalls(logits, torch.tensor([0, 0, 2, 2])) == {0: 0.5, 2: 1.0}
