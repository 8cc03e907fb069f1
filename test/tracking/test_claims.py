"""Earlier looks against this one. The tests draw the regions, so no network's weights come into it."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import carton, drawn, frame_of, snap, true_labels

from boxdet_ros.core.transform import rigid
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim.scene import look_at

PAIR = [carton((0.3, 0.2, 0.15), y=-0.104), carton((0.3, 0.2, 0.15), y=0.104)]
ABOVE = look_at(np.zeros(3), 1.6, 0.0, np.pi / 2)


def looks(pipeline, solids, count, merged=False, pose=ABOVE):
    shot = snap(solids, pose)
    labels = true_labels(shot)
    if merged:
        labels[tuple(slice(places.min(), places.max() + 1) for places in labels.nonzero())] = 1
    return [pipeline(frame_of(shot), drawn(labels)).boxes for _ in range(count)]


@pytest.mark.parametrize("shift", [0.0, 0.15])
def test_a_merge_of_what_earlier_looks_parted_is_not_picked_until_it_has_a_majority(shift):
    pipeline = Pipeline()
    assert all(box.pickable for box in looks(pipeline, PAIR, 3)[-1])
    later = [box for [box] in looks(pipeline, PAIR, 6, True, rigid(np.eye(3), (shift, 0, 0)) @ ABOVE)]
    assert [box.reasons for box in later[:3]] == [["ambiguous"]] * 3 and later[-1].pickable


def test_one_wrong_look_does_not_bar_what_most_looks_found():
    pipeline = Pipeline()
    looks(pipeline, PAIR, 3)
    looks(pipeline, PAIR, 1, merged=True)
    assert [box.pickable for box in looks(pipeline, PAIR, 1)[0]] == [True, True]


@pytest.mark.parametrize("size", [(0.42, 0.5, 0.15), (0.16, 0.2, 0.15), (0.3, 0.41, 0.2)])
def test_another_carton_in_the_same_place_is_picked_at_once(size):
    pipeline = Pipeline()
    looks(pipeline, PAIR, 4)
    [[box]] = looks(pipeline, [carton(size, y=0.05)], 1)
    assert box.pickable


def test_a_closer_look_needs_another_to_agree():
    pipeline = Pipeline()
    for pickable in (False, True):
        pipeline.tracker.claims = replace(pipeline.tracker.claims, wary=True)
        assert [box.pickable for box in looks(pipeline, PAIR, 1)[0]] == [pickable] * 2
