"""The losses, against values that are computed from their definitions."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from relation_fusion.layers.losses import compute_bag_loss, compute_pair_loss


def compute_loss_and_gradient(odds, targets, **options):
    logits, targets = torch.tensor(odds).log().requires_grad_(), torch.tensor(targets)
    loss = compute_pair_loss(logits, targets, ~targets.isnan(), **options)
    return loss.item(), torch.autograd.grad(loss, logits)[0]


@pytest.mark.parametrize(("multi_label", "odds"), [(False, [[0.1, 0.9, 1e-9]]), (True, [[1.0, 9.0, 1e-9]])])
def test_soft_target_is_the_minimum_of_the_loss(multi_label, odds):
    loss, gradient = compute_loss_and_gradient(odds, [[0.9, 0.0]], multi_label=multi_label)
    assert loss == pytest.approx(-0.9 * np.log(0.9) - 0.1 * np.log(0.1))
    assert_allclose(gradient, 0, atol=1e-6)


def test_masked_exclusive_label_shares_the_probability_of_no_relation():
    assert compute_loss_and_gradient([[1.0, 3.0, 4.0]], [[np.nan, 0]], multi_label=False)[0] == pytest.approx(np.log(2))


def test_masked_independent_label_gets_no_gradient():
    loss, gradient = compute_loss_and_gradient([[1.0, 3.0, 4.0]], [[np.nan, 0]], multi_label=True)
    assert (loss, gradient[0, 1]) == (pytest.approx(np.log(5)), 0)


def test_smoothed_loss_has_its_minimum_below_certainty():
    _, gradient = compute_loss_and_gradient([[0.05, 0.05, 0.85, 0.05]], [[0, 1.0, 0]], multi_label=False, smoothing=0.2)
    assert_allclose(gradient, 0, atol=1e-6)


@pytest.mark.parametrize(("multi_label", "expected"), [(False, -np.log(8 / 10)), (True, -np.log(8 / 9 * 1 / 2))])
def test_bag_loss_is_on_the_attention_weighted_logits(multi_label, expected):
    # Attention of 3 to 1 on the logits log(1, 16, 1) and log(1, 1, 1) gives log(1, 8, 1).
    outputs, targets = torch.tensor([[1.0, 16, 1, 3], [1, 1, 1, 1]]).log(), torch.tensor([[1.0, 0]])
    loss = compute_bag_loss(outputs, torch.tensor([0, 0]), targets, targets >= 0, multi_label=multi_label)
    assert loss.item() == pytest.approx(expected)


def test_each_view_of_a_bag_is_trained_on_its_own_label():
    # The first label attends to the first sentence only, and the second label to the second.
    outputs = torch.tensor([[1.0, 3, 7, 1, 1e-20], [1, 5, 4, 1e-20, 1]]).log()
    targets = torch.tensor([[1.0, 0]])
    loss = compute_bag_loss(outputs, torch.tensor([0, 0]), targets, targets >= 0, multi_label=True)
    assert loss.item() == pytest.approx(-np.log(3 / 4) - np.log(1 / 5))
