import json

import numpy as np
import pytest
from scenes import carton, roi_of, run, snap, thing

from boxdet_ros.core.settings import Settings
from boxdet_ros.io.outputs.record import record_json
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim import props
from boxdet_ros.sim.scene import look_at

SIZE, SECOND = (0.38, 0.29, 0.13), 10**9
HIGH = look_at(np.zeros(3), 2.2, np.pi / 2, np.pi / 2)
DECK = props.pallet(np.random.default_rng(1), 1.2, 0.8)


def layer(level, size=SIZE):
    return [carton(size, x, y, 0.144 + level * size[2]) for x in (0, -0.39, 0.39) for y in (-0.15, 0.15)]


LOWER, TOP = layer(0), layer(1)


class Cell:
    """Looks at one scene after another."""

    def __init__(self, period=5 * SECOND, tf=False, **settings):
        self.pipeline, self.period, self.tf, self.count = Pipeline(Settings(up=(0, 0, -1), **settings)), period, tf, 0

    def look(self, *solids, pose=HIGH, times=1):
        shot = snap([*DECK, *solids], pose, seed=self.count)
        for _ in range(times):
            self.count += 1
            result = run(shot, None, self.pipeline, self.count * self.period, self.tf)
        return result

    @property
    def learned(self):
        return [product.size for product in self.pipeline.tracker.picks.products.known]


def box_of(result, solid):
    place = np.linalg.inv(HIGH) @ solid.world_from_solid[:, 3]
    return min(result.boxes, key=lambda box: np.linalg.norm((box.position - place[:3])[:2]))


@pytest.mark.parametrize("period", [0, 5 * SECOND])
def test_a_pick_is_measured_and_teaches_the_height_of_the_others(period):
    cell = Cell(period)
    before, after = cell.look(*LOWER, *TOP), cell.look(*LOWER, *TOP[1:])
    assert before.last_pick is None and "learned" not in before.boxes[0].size_source
    last = json.loads(record_json(after))["last_pick"]
    assert (last["id"], last["outcome"]) == (box_of(before, TOP[0]).id, "went")
    assert last["size"] == pytest.approx(SIZE, abs=0.006)
    assert box_of(after, TOP[3]).size_source[2] == "learned"
    assert [box.size[2] for box in after.boxes] == pytest.approx([SIZE[2]] * 6, abs=0.006)


def test_a_stream_waits_for_the_arm_to_leave():
    cell, lifted = Cell(SECOND // 10), carton(SIZE, 0, -0.15, 0.6)
    name = box_of(cell.look(*LOWER, *TOP, times=6), TOP[0]).id
    for solids in (
        [*TOP, thing((0.2, 0.9, 0.1), 0, -0.5, 0.45)],
        [*TOP[1:], lifted],
        [*TOP[1:], carton(SIZE, 0.1, -0.2, 0.8)],
    ):
        assert cell.look(*LOWER, *solids, times=2).last_pick is None
    last = cell.look(*LOWER, *TOP[1:]).last_pick
    assert (last.id, last.outcome) == (name, "went") and cell.learned == [pytest.approx(SIZE, abs=0.01)]


def test_a_carton_that_stayed_goes_to_the_back():
    cell = Cell()
    first = cell.look(*LOWER, *TOP, times=2).boxes[0]
    assert cell.look(*LOWER, *TOP).last_pick is None
    x, y = (HIGH @ (*first.position, 1))[:2]
    cell.look(*LOWER, *TOP, thing((0.2, 0.2, 0.1), x, y, 0.45))
    result = cell.look(*LOWER, *TOP)
    assert (result.last_pick.id, result.last_pick.outcome) == (first.id, "stayed")
    assert result.boxes[-1].id == first.id and result.boxes[-1].pickable


def test_on_demand_a_first_pick_that_is_still_there_has_stayed():
    cell = Cell(on_demand=True)
    first, second = (cell.look(*LOWER).boxes[0].id for _ in range(2))
    assert first != second and cell.pipeline.tracker.picks.last.outcome == "stayed"


@pytest.mark.parametrize(
    ("before", "after", "outcome"),
    [
        ([*LOWER, *TOP], [*LOWER, *TOP[2:]], "took_neighbour"),
        ([*LOWER, TOP[0]], [*LOWER, carton(SIZE, 0.12, -0.15, 0.274)], "moved"),
    ],
)
def test_two_at_once_and_a_slide_teach_nothing(before, after, outcome):
    cell = Cell()
    cell.look(*before)
    assert cell.look(*after).last_pick.outcome == outcome and not cell.learned


def test_a_column_is_not_learned_as_one_carton():
    cell = Cell()
    cell.look(*LOWER, *TOP)
    cell.look(*LOWER, *TOP[:5])
    assert cell.look(*LOWER[1:], *TOP[1:5]).last_pick.outcome == "took_neighbour"
    assert cell.learned == [pytest.approx(SIZE, abs=0.006)]


@pytest.mark.parametrize("shift", [(0, 0, 0.1), (0.3, 0, 0), (0, 0.29, 0), (0.05, 0.05, -0.1)])
def test_a_moved_camera_teaches_nothing(shift):
    cell = Cell()
    cell.look(*LOWER, *TOP)
    cell.look(*LOWER, *TOP, pose=look_at(np.array(shift), 2.2, np.pi / 2, np.pi / 2))
    assert not cell.learned


def test_with_tf_the_camera_may_move_between_the_looks():
    cell = Cell(tf=True)
    cell.look(*LOWER, *TOP)
    last = cell.look(*LOWER, *TOP[1:], pose=look_at(np.zeros(3), 2.1, 1.2, 1.4)).last_pick
    assert last.outcome == "went" and last.size == pytest.approx(SIZE, abs=0.006)


@pytest.mark.parametrize("then", [[], [*layer(0, (0.38, 0.29, 0.25)), *layer(1, (0.38, 0.29, 0.25))]])
def test_sizes_lapse_when_the_scene_is_empty_or_a_new_load_arrives(then):
    cell = Cell()
    cell.look(*LOWER)
    cell.look(*LOWER[1:])
    assert cell.learned
    result = cell.look(*then)
    assert not cell.learned and not any("learned" in box.size_source for box in result.boxes)


def test_the_frame_overrules_a_learned_height():
    cell, tall = Cell(), carton((*SIZE[:2], 0.3), 0.95, 0.0)
    cell.look(*LOWER, tall)
    assert box_of(cell.look(*LOWER[1:], tall), tall).size[2] == pytest.approx(0.3, abs=0.015) and cell.learned


def test_a_failed_frame_changes_no_memory():
    cell = Cell()
    cell.look(*LOWER)
    shot = snap([*DECK, *LOWER], HIGH)
    shot.depth_mm[:] *= 4
    assert run(shot, [roi_of(LOWER[0], HIGH)], cell.pipeline, 6 * SECOND, False).status == "bad_depth"
    assert cell.look(*LOWER[1:]).last_pick.outcome == "went"
