import torch

from boxdet_ros.training.loss import line_loss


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
