from dataclasses import replace

import numpy as np
import pytest
from scenes import ABOVE, AHEAD, carton, run, snap

from boxdet_ros.core.detections import Detections
from boxdet_ros.core.settings import Settings
from boxdet_ros.evaluation.trials import pallet_in_view, unload
from boxdet_ros.io.frames import make_frame
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim import props
from boxdet_ros.sim.scene import look_at
from boxdet_ros.sim.shots import pinhole

SECOND = 10**9
BOX = (0.4, 0.3, 0.2)


def test_ids_and_axes_hold_while_the_camera_circles_a_nearly_square_top():
    pipeline, solids, seen = Pipeline(), [carton((0.4, 0.398, 0.2), yaw=0.3), carton((0.3, 0.2, 0.2), y=0.5)], []
    for step in range(14):
        shot = snap(solids, look_at(np.array([0, 0.2, 0.1]), 1.8, step * 0.25, 1.0), "stereo", step)
        boxes = run(shot, shot.rois[1:] if step in (4, 5) else None, pipeline, step * SECOND // 10).boxes
        seen += [box for box in boxes if abs(box.position[1]) < 0.1]
    assert len(seen) == 12 and {box.id for box in seen} == {seen[0].id}
    assert all(box.rotation == pytest.approx(seen[0].rotation, abs=0.04) for box in seen)


def test_driving_past_teaches_the_hidden_edge():
    pipeline, solids = Pipeline(), [carton((0.45, 0.3, 0.4))]
    views = [
        run(snap(solids, look_at(np.array([0, 0, 0.2]), 1.6, heading, 0.05)), None, pipeline, i).boxes[0]
        for i, heading in enumerate((0, 0.3, 0.6, 0))
    ]
    assert "assumed" in views[0].size_source and len({box.id for box in views}) == 1
    assert views[-1].size_source == ["measured"] * 3
    assert views[-1].size == pytest.approx([0.45, 0.3, 0.4], abs=0.01)
    assert views[-1].position == pytest.approx([0, 0, 0.2], abs=0.006)


def test_a_picked_box_goes_at_once_and_the_one_beneath_is_new():
    pipeline, lower = Pipeline(), carton((0.4, 0.3, 0.06))
    [upper] = run(snap([lower, carton((0.4, 0.3, 0.06), base=0.06)]), None, pipeline, 1).boxes
    [beneath] = run(snap([lower]), None, pipeline, 2).boxes
    assert beneath.id != upper.id and beneath.face_centre(5)[2] == pytest.approx(0.06, abs=0.004)


def test_backward_time_and_long_absence_end_tracks():
    pipeline, shot = Pipeline(), snap([carton(BOX)])
    ids = [run(shot, None, pipeline, stamp * SECOND).boxes[0].id for stamp in (5, 9, 1)]
    for stamp in (2, 3, 4):
        run(shot, [], pipeline, stamp * SECOND)
    assert ids[0] == ids[1] != ids[2] != run(shot, None, pipeline, 5 * SECOND).boxes[0].id


@pytest.mark.parametrize("pose", [ABOVE, AHEAD])
def test_only_the_top_of_a_stack_is_pickable(pose):
    top, lower = run(snap([carton((0.5, 0.45, 0.2)), carton((0.2, 0.15, 0.15), base=0.2, yaw=0.4)], pose)).boxes
    assert top.pickable and top.rests_on == [lower.id]
    assert "loaded" in lower.reasons and not lower.grasps


@pytest.mark.parametrize("pose", [ABOVE, AHEAD])
def test_a_load_that_the_network_missed_bars_the_pick(pose):
    can = carton((0.06, 0.06, 0.05), 0.1, 0.08, 0.2, shape="cylinder", material="plastic")
    assert run(snap([carton(BOX), can], pose)).boxes[0].reasons == ["loaded"]


def test_the_free_half_of_a_half_covered_carton_is_not_picked():
    shot = snap([carton((0.5, 0.3, 0.2)), carton((0.3, 0.4, 0.2), x=0.15, base=0.2, material="plastic")])
    assert not any(box.pickable for box in run(shot).boxes)


def test_a_box_cut_by_the_border_is_not_picked():
    [box] = run(snap([carton(BOX, x=0.55)])).boxes
    assert "cut_by_border" in box.reasons


def test_suction_is_on_top_pointing_in():
    [box] = run(snap([carton(BOX, yaw=0.5)], AHEAD)).boxes
    [grasp] = box.grasps
    assert grasp.position == pytest.approx([0, 0, 0.2], abs=0.005)
    assert grasp.rotation[:, 2] == pytest.approx([0, 0, -1], abs=0.02)
    assert abs(grasp.rotation[:, 0] @ (np.cos(0.5), np.sin(0.5), 0)) > 0.999 and np.linalg.det(
        grasp.rotation
    ) == pytest.approx(1)


def test_suction_on_a_wall_is_in_front_and_needs_no_hidden_edge():
    wall = [
        carton((0.3, 0.4, 0.3), y=y, base=base, look=int(10 * (y + base) + 5))
        for y in (-0.205, 0.205)
        for base in (0, 0.3, 0.6)
    ]
    boxes = run(snap(wall, look_at(np.array([0, 0, 0.5]), 2.0, 0.0, 0.05))).boxes
    assert [box.pickable for box in boxes] == [True] * 2 + [False] * 4
    assert "assumed" in boxes[0].size_source
    assert boxes[0].grasps[0].rotation[:, 2] == pytest.approx([1, 0, 0], abs=0.03)
    assert boxes[0].grasps[0].position[[0, 2]] == pytest.approx([-0.15, 0.75], abs=0.01)


def test_a_cup_wider_than_the_face_finds_no_patch():
    assert run(snap([carton(BOX)]), cup_diameter=0.35).boxes[0].reasons == ["no_flat_patch"]


@pytest.mark.parametrize("size", [(0.3, 0.4, 0.25), (0.4, 0.3, 0.25), (0.25, 0.3, 0.45)])
def test_two_arms_take_the_left_and_right_faces(size):
    left, right = run(snap([carton(size)], AHEAD), gripper="dual_arm").boxes[0].grasps
    for grasp, side in ((left, 1), (right, -1)):
        assert grasp.position == pytest.approx([0, side * size[1] / 2, size[2] / 2], abs=0.006)
        assert grasp.rotation[:, 2] == pytest.approx([0, -side, 0], abs=0.02)
        assert abs(grasp.rotation[0 if size[0] > size[2] else 2, 0]) > 0.99 and np.linalg.det(
            grasp.rotation
        ) == pytest.approx(1)


@pytest.mark.parametrize(
    ("solids", "settings", "reason"),
    [
        ([carton((0.3, 0.7, 0.25))], {}, "grip_width"),
        ([carton(BOX, yaw=0.75)], {}, "approach_angle"),
        ([carton(BOX)], {"grip_height": (0.5, 1.0)}, "out_of_reach"),
        ([carton(BOX), carton((0.05, 0.05, 0.18), y=0.21, material="plastic")], {}, "no_clearance"),
        ([carton(BOX)], {"workspace": (0.5, -1, 0, 2, 1, 1)}, "outside_workspace"),
        ([carton(BOX)], {"exclusions": (5, 5, 5, 6, 6, 6, 0.15, -1, 0.15, 1, 1, 1)}, "excluded"),
        ([carton(BOX)], {"edge_limits": (0.05, 0.35)}, "size_limit"),
    ],
)
def test_limits_bar_a_pick_and_say_why(solids, settings, reason):
    assert run(snap(solids, AHEAD), gripper="dual_arm", **settings).boxes[0].reasons == [reason]


def test_two_arms_need_every_edge():
    shot = snap([carton((0.3, 0.4, 0.4))], look_at(np.array([0, 0, 0.2]), 1.6, 0.0, 0.05))
    assert run(shot, gripper="dual_arm").boxes[0].reasons == ["size_assumed"]


def test_pick_orders():
    shot = snap([carton((0.25, 0.2, h), y=y) for y, h in ((-0.35, 0.2), (0.0, 0.1), (0.45, 0.3))])
    for settings, expected in (
        ({}, [0.45, -0.35, 0]),
        ({"order": "nearest"}, [0, -0.35, 0.45]),
        ({"order": "direction", "order_direction": (0, 1, 0)}, [-0.35, 0, 0.45]),
    ):
        assert [box.position[1] for box in run(shot, **settings).boxes] == pytest.approx(expected, abs=0.01)


def test_ties_keep_their_order_through_noise():
    pipeline, solids = Pipeline(), [carton((0.25, 0.2, 0.2), y=y) for y in (-0.4, 0, 0.4)]
    orders = {
        tuple(box.id for box in run(snap(solids, sensor="stereo", seed=i), None, pipeline, i).boxes) for i in range(6)
    }
    assert len(orders) == 1


def test_missed_cartons_are_reported_and_a_bare_pallet_is_not():
    deck = props.pallet(np.random.default_rng(1), 1.2, 0.8)
    shot = snap([*deck, carton(BOX, y=0.2, base=0.144), carton(BOX, y=-0.2, base=0.144)])
    assert run(shot).unexplained_m2 < 0.005
    assert run(shot, shot.rois[:1]).unexplained_m2 == pytest.approx(0.12, abs=0.035)
    assert run(shot, []).unexplained_m2 > 0.17
    assert run(snap(deck), []).unexplained_m2 < 0.005


@pytest.mark.parametrize(("seed", "sensor"), [(0, "stereo"), (1, "tof"), (2, "scanner")])
def test_a_pallet_is_emptied_with_no_unsafe_pick(seed, sensor):
    rng, camera = np.random.default_rng((21, seed)), pinhole(640, 480)
    outcome = unload(Pipeline(), pallet_in_view(camera, rng), camera, sensor, rng, use_network=False)
    assert (outcome.picked, outcome.unsafe) == (outcome.cartons, 0)


def test_a_weak_detection_is_picked_only_if_depth_outlines_it():
    """Half of a carton, up to a line of print, fits as well as a whole one that is flush with its neighbour."""
    shot = snap([carton(BOX, y=-0.151), carton(BOX, y=0.151, look=8), carton(BOX, y=0.6)])
    frame, pipeline = make_frame(shot.color, shot.depth_mm, shot.camera), Pipeline(Settings(up=(0, 0, -1)))
    for score, reasons in ((0.9, [[], [], []]), (0.5, [[], ["unsure"], ["unsure"]])):
        found = replace(Detections.from_rois(shot.rois), scores=np.full(3, score))
        assert [box.reasons for box in pipeline(frame, found).boxes] == reasons
