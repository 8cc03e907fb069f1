import numpy as np
import pytest
from scenes import carton, drawn, frame_of, snap, true_labels

from boxdet_ros.scene.draft import Draft
from boxdet_ros.scene.seams import find_seams


def lines(solids, paint=None):
    """Between flat grey cartons."""
    shot = snap(solids, sensor="scanner")
    labels = true_labels(shot)
    shot.color[labels.repeat(2, 0).repeat(2, 1) > 0] = 150
    if paint:
        paint(shot.color)
    draft = Draft(frame_of(shot), drawn(labels))
    return [seam.line for seam in find_seams(draft, draft.parts[1], draft.parts[:1])]


def pair(gap=0.0, shift=0.0, lower=0.0):
    return [carton((0.3, 0.2, 0.2), y=-0.1 - gap / 2), carton((0.3, 0.26, 0.2 - lower), shift, 0.13 + gap / 2)]


def test_a_gap_is_sunk_and_a_drawn_line_is_not():
    [gap], [flush] = lines(pair(0.004)), lines(pair())
    assert (flush.width, flush.shorter, flush.longer) == pytest.approx((0.3, 0.2, 0.26), abs=0.008)
    assert abs(flush.sunk) < 0.2 and flush.blind == 0 and flush.darker == flush.tape == flush.unlike == 0
    assert gap.sunk > 0.5 or gap.blind > 0.1


@pytest.mark.parametrize(("columns", "taped"), [(np.s_[310:330], True), (np.s_[320:340], False)])
def test_tape_lies_on_both_sides_of_a_line(columns, taped):
    [line] = lines(pair(), lambda color: color[:, columns].fill(190))
    assert (line.tape > 0.15, line.unlike > 0.15) == (taped, not taped)


@pytest.mark.parametrize("solids", [pair(shift=0.08), pair(lower=0.03)])
def test_cartons_out_of_line_or_level_have_no_seam(solids):
    assert lines(solids) == []
