from dataclasses import replace

import pytest
from scenes import carton, frame_of, snap, thing

from boxdet_ros.core.frame import Header
from boxdet_ros.detection.reuse import Reuse

BOX = carton((0.4, 0.3, 0.2))


def runs(scenes, period_ms, sensor="stereo"):
    """The frames on which the network runs."""
    seen = []
    reuse, first = Reuse(lambda frame: seen.append(frame.header.name)), frame_of(snap(scenes[0], sensor=sensor))
    for i, solids in enumerate(scenes):
        frame = frame_of(snap(solids, sensor=sensor, seed=i))
        color = first.color if solids == scenes[0] else frame_of(snap(solids, sensor=sensor)).color
        reuse(replace(frame, color=color, header=Header(i, i * period_ms * 10**6)))
    return seen


@pytest.mark.parametrize("sensor", ["stereo", "tof", "scanner"])
def test_a_still_stream_is_looked_at_four_times_a_second(sensor):
    assert runs([[BOX]] * 7, 100, sensor) == [0, 3, 6]


def test_single_looks_and_frames_with_no_stamps_are_all_looked_at():
    assert runs([[BOX]] * 3, 0) == runs([[BOX]] * 3, 300) == [0, 1, 2]


@pytest.mark.parametrize("changed", [[carton((0.4, 0.3, 0.2), x=0.005)], [BOX, thing((0.03, 0.03, 0.02), base=0.2)]])
def test_a_small_change_is_looked_at(changed):
    assert runs([[BOX], [BOX], changed], 33) == [0, 2]
