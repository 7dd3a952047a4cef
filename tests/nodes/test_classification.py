import math
from dataclasses import replace

import pytest
import torch
from literal import assert_near

from disen_dgl import load
from disen_dgl.fitting.registry import task_for
from disen_dgl.nodes.multi_label import MultiLabel
from disen_dgl.nodes.single_label import SingleLabel
from disen_dgl.training.settings.groups import Settings

KARATE = load("karate")
SINGLE, MULTI = SingleLabel(KARATE), MultiLabel(KARATE)


def scored(logits, labels):
    task = MULTI if labels.dim() == 2 else SINGLE
    return {name: task.scores()[name](torch.tensor(logits), labels) for name in task.usual_scores}


def test_single_label():
    scores = scored([[1.0, 0], [1, 0], [1, 0], [0, 1]], torch.tensor([0, 0, 1, 1]))
    assert scores == pytest.approx({"accuracy": 3 / 4, "macro_f1": (4 / 5 + 2 / 3) / 2})


def test_several_labels():
    # predict gives {0} and {2}; the threshold {0} and nothing; the true counts {0, 1} and {2}.
    labels = torch.tensor([[True, False, True], [False, False, True]])
    assert scored([[3.0, -1, -2], [-3, -2, -1]], labels) == pytest.approx(
        {
            "micro_f1": 4 / 5,
            "macro_f1": (1 + 0 + 2 / 3) / 3,
            "micro_f1_thresholded": 1 / 2,
            "macro_f1_thresholded": 1 / 3,
        }
    )
    logits = torch.tensor([[3.0, -1, -2], [-3, -2, -1]])
    assert MULTI.scores()["micro_f1_known_count"](logits, labels) == pytest.approx(2 / 3)


def test_ranking_metrics_judge_the_rarer_of_two_classes():
    logits = torch.tensor([[3.0, 0], [2, 0], [1, 0], [0, 0], [-1, 0]])
    labels = torch.tensor([0, 1, 0, 1, 1])
    assert SINGLE.scores()["roc_auc"](logits, labels) == pytest.approx(5 / 6)
    precision = SINGLE.scores()["average_precision"]
    assert precision(logits, labels) == pytest.approx((1 + 2 / 3) / 2)


def test_recall_leaves_out_absent_classes():
    logits = torch.eye(3)[[0, 2, 2, 2]]
    assert SINGLE.recalls(logits, torch.tensor([0, 0, 2, 2])) == {0: 0.5, 2: 1.0}


def test_losses():
    logits = torch.tensor([[0.75, 0.25], [0.5, 0.5]])
    single = SINGLE.cross_entropy(logits.log(), torch.tensor([1, 0]))
    assert_near(single, -torch.tensor([0.25, 0.5]).log().mean())
    several = MULTI.cross_entropy(logits.logit(), torch.tensor([[True, True], [False, True]]))
    assert_near(several, -torch.tensor([0.75 * 0.25, 0.5 * 0.5]).log().mean())


def test_consistency_loss_aims_at_the_sharpened_prediction():
    noisy, teacher = torch.tensor([[0.5, 0.5]]).log(), torch.tensor([[0.75, 0.25]]).log()
    assert SINGLE.consistency_loss(noisy, teacher, Settings()).item() == pytest.approx(
        2 * (0.9 - 0.5) ** 2
    )


def test_consistency_temperature():
    noisy, teacher = torch.tensor([[0.5, 0.5]]).log(), torch.tensor([[0.8, 0.2]]).log()
    found = SINGLE.consistency_loss(noisy, teacher, Settings(consistency_temperature=1))
    assert found.item() == pytest.approx(2 * 0.3**2)


def test_label_smoothing_moves_the_targets_towards_undecided():
    logits, labels, smooth = torch.randn(9, 3), torch.arange(9) % 3, Settings(label_smoothing=0.2)
    losses = torch.nn.functional
    expected = losses.cross_entropy(logits, labels, label_smoothing=0.2)
    assert SINGLE.loss(logits, labels, smooth) == pytest.approx(expected)
    several = torch.rand(9, 3) < 0.5
    expected = 3 * losses.binary_cross_entropy_with_logits(logits, 0.1 + 0.8 * several)
    assert MULTI.loss(logits, several, smooth) == pytest.approx(expected)


def test_consistency_as_cross_entropy():
    noisy, teacher = torch.tensor([[0.6, 0.4]]), torch.tensor([[0.75, 0.25]])
    entropy = Settings(consistency_measure="entropy")
    of_one_label = -(0.9 * math.log(0.6) + 0.1 * math.log(0.4))
    found = SINGLE.consistency_loss(noisy.log(), teacher.log(), entropy)
    assert found.item() == pytest.approx(of_one_label)
    found = MULTI.consistency_loss(noisy.logit(), teacher.logit(), entropy)
    assert found.item() == pytest.approx(2 * of_one_label)


def test_class_weights():
    def rarity(labels, training):
        nodes, names = torch.arange(34), ("a", "b", "c")[: 4 - labels.dim()]
        split = {
            "train_nodes": nodes[:training],
            "valid_nodes": nodes[30:],
            "test_nodes": nodes[:0],
        }
        return task_for(replace(KARATE, labels=labels, class_names=names, **split)).rarity()

    assert rarity(torch.tensor([0] * 9 + [1] + [2] * 24), 10).sqrt().tolist() == [1, 3, 3]
    assert rarity(torch.tensor([[1, 1]] + [[1, 0]] * 33).bool(), 5).tolist() == [1, 4]
