"""Losses."""

import pytest
import torch
from torch.nn import functional

from tests.formats.pytorch.support import check_torch, randn


@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_losses_of_large_values_and_certain_targets(reduction):
    def model(x, target, labels):
        how, weight = {"reduction": reduction}, torch.tensor([0.5, 1, 2, 3])
        return (
            functional.cross_entropy(x, labels, weight, ignore_index=1, label_smoothing=0.1, **how),
            functional.cross_entropy(x, target, weight, label_smoothing=0.1, **how),
            functional.nll_loss(x, labels, ignore_index=1, **how),
            functional.binary_cross_entropy(target.flip(1), target, **how),
            functional.binary_cross_entropy_with_logits(x, target, pos_weight=weight, **how),
            functional.kl_div(x, target, **how),
            functional.mse_loss(x, target, **how),
            functional.smooth_l1_loss(x, target, beta=0, **how),
            functional.huber_loss(x, target, delta=30, **how),
            functional.multi_margin_loss(x, labels, 2, weight=weight, **how),
        )

    runs = [
        (randn(n, 4) * 60, randn(n, 4, seed=1).clamp(0, 1), torch.arange(n) % 4) for n in (5, 1)
    ]
    check_torch(model, *runs)
