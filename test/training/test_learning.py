"""The optimizer, and the loss on outlines."""

import pytest
import torch

from boxdet_ros.training.loss import line_loss
from boxdet_ros.training.optimizer import orthogonalized


@pytest.mark.parametrize("shape", [(16, 144), (96, 32), (24, 40)])
def test_a_step_keeps_its_directions_and_evens_out_their_lengths(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    found = left.T @ orthogonalized(left * torch.logspace(3, 1.5, min(shape)) @ right) @ right.T
    assert (found - found.diag().diag()).abs().max() < 1e-3 and 0.65 < found.diag().min() < found.max() < 1.25


def test_a_line_costs_only_if_it_is_missed_or_false():
    def drawn(*columns):
        logits = torch.full((1, 1, 20, 20), -12.0)
        logits[..., list(columns)] = 12
        return logits

    wanted, known = (drawn(8) > 0).float(), torch.ones(1, 1, 20, 20)
    exact, beside, missed, false = (line_loss(drawn(*each), wanted, known) for each in ([8], [9], [], [8, 15]))
    assert max(exact, beside) < 0.01 and min(missed, false) > 10
    known[..., 13:] = 0
    assert line_loss(drawn(8, 15), wanted, known) < 0.01
