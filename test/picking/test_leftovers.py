import json
from dataclasses import replace

import numpy as np
import pytest
from scenes import carton, roi_of, run, snap, thing, without_depth

from boxdet_ros.core.errors import FrameError
from boxdet_ros.core.frame import Header
from boxdet_ros.core.result import Result
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.sku import Sku
from boxdet_ros.io.outputs.record import record_json
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim import props
from boxdet_ros.sim.scene import look_at

BOX = (0.4, 0.3, 0.2)
DECK = props.pallet(np.random.default_rng(1), 1.2, 0.8)
HIGH = look_at(np.zeros(3), 2.1, np.pi / 2, np.pi / 2)
LAYER = [carton((0.39, 0.39, 0.2), x, y, 0.144) for x in (-0.4, 0, 0.4) for y in (-0.2, 0.2)]


def test_missed_cartons_are_reported_and_a_bare_pallet_is_not():
    deck = props.pallet(np.random.default_rng(1), 1.2, 0.8)
    shot = snap([*deck, carton(BOX, y=0.2, base=0.144), carton(BOX, y=-0.2, base=0.144)])
    assert run(shot).unexplained_m2 < 0.005
    assert run(shot, shot.rois[:1]).unexplained_m2 == pytest.approx(0.12, abs=0.035)
    assert run(shot, []).unexplained_m2 > 0.17
    assert run(snap(deck), []).unexplained_m2 < 0.005


@pytest.mark.parametrize("sensor", ["stereo", "tof", "scanner"])
@pytest.mark.parametrize("seed", range(3))
def test_a_bare_pallet_is_empty_and_one_small_missed_carton_is_not(sensor, seed):
    deck, pose = props.pallet(np.random.default_rng(seed), 1.2, 0.8), look_at(np.zeros(3), 2.1, seed, 1.57 - 0.2 * seed)
    result = run(snap(deck, pose, sensor, seed), [])
    assert json.loads(record_json(result))["scene"] == result.scene == "empty"
    assert run(snap([*deck, carton((0.15, 0.12, 0.04), base=0.144)], pose, sensor, seed), []).scene == "unknown"


def test_a_bare_floor_is_empty_but_not_with_a_carton_as_high_as_a_deck():
    assert run(snap([], HIGH), [], tf=False).scene == "empty"
    assert run(snap([*DECK, carton((0.3, 0.3, 0.14), x=0.85)], HIGH), []).scene == "unknown"


def test_boxes_and_failed_frames():
    assert run(snap([carton(BOX)])).scene == "boxes"
    assert Result.failed(Header(), FrameError("no_depth", "")).scene == "unknown"


@pytest.mark.parametrize("colour", [None, 5])
def test_a_load_with_no_depth_is_not_empty(colour):
    load = thing((1.2, 0.8, 0.4), base=0.144)
    result = run(without_depth(snap([*DECK, load], HIGH), load, colour), [])
    assert result.scene == "unknown" and result.unexplained_m2 > 0.9


def test_a_layer_that_fills_the_view_is_not_taken_for_the_floor():
    result = run(snap([*DECK, *LAYER], look_at(np.array([0, 0, 0.344]), 0.8, np.pi / 2, np.pi / 2)), [], tf=False)
    assert result.scene == "unknown" and result.unexplained_m2 > 0.4


def test_a_rejected_carton_below_the_top_layer_is_unexplained():
    drum, pose = carton((0.25, 0.25, 0.1), y=0.4, shape="cylinder"), HIGH
    shot = snap([carton((0.4, 0.3, 0.4)), drum], pose)
    result = run(shot)
    assert len(result.boxes) == len(result.rejected) == 1 and result.unexplained_m2 > 0.02


def test_a_workspace_is_empty_only_if_it_was_seen_free():
    workspace, lid = (-0.6, -0.4, 0.17, 0.6, 0.4, 0.6), thing((0.3, 0.3, 0.01), base=1.2)
    assert run(snap(DECK, HIGH), [], workspace=workspace).scene == "empty"
    assert run(snap([*DECK, lid], HIGH), [], workspace=workspace).scene == "unknown"


@pytest.mark.parametrize("detected", [False, True])
@pytest.mark.parametrize(
    ("load", "size", "base"), [([], (1.15, 0.8), 0.144), (LAYER, (1.2, 0.8), 0.344), (LAYER[:4], (0.8, 0.8), 0.344)]
)
def test_a_slip_sheet_is_named_and_never_offered(load, size, base, detected):
    sheet = carton((*size, 0.003), x=-0.2 * (len(load) == 4), base=base, material="card")
    result = run(snap([*DECK, *load, sheet], HIGH), [roi_of(sheet, HIGH)] if detected else [])
    assert result.scene == "sheet" and not result.boxes and result.unexplained_m2 > 0.5


def test_a_missed_layer_is_no_sheet_and_a_listed_carton_may_be_as_large_as_one():
    assert run(snap([*DECK, *LAYER], HIGH), []).scene == "unknown"
    shot = snap([carton((1.0, 0.75, 0.3))], HIGH)
    assert [rejection.reason for rejection in run(shot).rejected] == ["sheet"]
    assert run(shot, pipeline=Pipeline(Settings(), [Sku("door", (1.0, 0.75, 0.3), 0.01)])).boxes[0].pickable


@pytest.mark.parametrize("shift", [0.0, 0.007, 0.014, 0.021])
def test_a_small_far_carton_that_was_missed_is_not_empty(shift):
    deck = props.pallet(np.random.default_rng(1), 1.2, 1.0)
    pose, small = look_at(np.zeros(3), 3.0, 0.7, np.pi / 2), carton((0.09, 0.1, 0.18), shift - 0.45, 0.35, 0.144)
    shots = (snap(solids, pose, "stereo") for solids in (deck, [*deck, small]))
    assert [run(shot, np.empty((0, 4))).scene for shot in shots] == ["empty", "unknown"]


WALL = replace(props.back_wall(np.random.default_rng(0), 1.0), material="plastic", look=1)
STACK = [carton((0.3, 0.396, 0.3), 0.85, 0.4 * i, 0.3 * j) for i in range(-7, 8) for j in range(7)]


@pytest.mark.parametrize(
    ("solids", "scene"), [([], "empty"), ([carton((0.15, 0.2, 0.12), 0.92)], "unknown"), (STACK, "unknown")]
)
def test_a_blank_wall_is_no_load_but_what_the_network_missed_before_it_is(solids, scene):
    shot = snap([*solids, WALL], look_at(np.array([0, 0, 0.3]), 2.0, 0.0, 0.25))
    assert run(shot, np.empty((0, 4))).scene == scene
