from dataclasses import replace

import numpy as np
import pytest
from scenes import ABOVE, AHEAD, carton, drawn, frame_of, run, snap, thing, true_labels, without_depth

from boxdet_ros.core.settings import Settings
from boxdet_ros.core.sku import Sku
from boxdet_ros.core.transform import about_axis, rigid
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim import props
from boxdet_ros.sim.scene import look_at

BOX = (0.4, 0.3, 0.2)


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


def test_two_arms_do_not_close_on_what_may_be_the_seam_of_a_stack():
    whole = snap([carton((0.3, 0.4, 0.32))], AHEAD)
    stack = snap([carton((0.3, 0.4, 0.158), base=0.162 * i) for i in range(2)], AHEAD)
    for shot, reasons in ((whole, []), (stack, ["ambiguous"])):
        [box] = Pipeline(Settings(gripper="dual_arm"))(frame_of(shot), drawn(true_labels(whole))).boxes
        assert box.reasons == reasons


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


@pytest.mark.parametrize("sensor", ["stereo", "tof", "scanner"])
@pytest.mark.parametrize("pose", [ABOVE, AHEAD])
@pytest.mark.parametrize("colour", [8, 240])
def test_a_load_with_no_depth_bars_the_pick(sensor, pose, colour):
    load = thing((0.07, 0.06, 0.04), 0.1, 0.07, 0.2)
    shot = without_depth(snap([carton(BOX), load], pose, sensor), load, colour)
    assert run(shot).boxes[0].reasons == ["may_be_covered"]


def test_a_black_load_on_a_top_that_is_out_of_view_bars_the_pick():
    load, pose = thing((0.1, 0.12, 0.1), -0.08, base=0.4), look_at(np.array([0, 0, 0.2]), 1.6, 0.0, 0.05)
    shot = snap([carton((0.3, 0.4, 0.4)), load, props.back_wall(np.random.default_rng(0), 0.8)], pose)
    assert run(without_depth(shot, load, 5)).boxes[0].reasons == ["may_be_covered"]


def test_specks_and_a_hole_in_plain_card_do_not_bar_a_pick():
    shot = snap([carton(BOX)])
    x1, y1, x2, y2 = shot.rois[0].astype(int)
    shot.color[y1:y2, x1:x2] = (170, 130, 90)
    shot.depth_mm[np.random.default_rng(0).random(shot.depth_mm.shape) < 0.1] = 0
    shot.depth_mm[y1 + 15 : y1 + 40, x1 + 15 : x1 + 40] = 0
    assert run(shot).boxes[0].pickable


def test_a_carton_against_something_taller_may_run_on_under_it():
    shot = snap([carton((0.3, 0.3, 0.2), x=-0.15), thing((0.3, 0.3, 0.2), x=0.15, base=0.2)])
    [box] = run(shot).boxes
    assert "may_be_covered" in box.reasons


@pytest.mark.parametrize("proof", ["gap", "wall", "like carton", "catalogue"])
def test_what_shows_that_a_carton_ends_beside_something_taller(proof):
    solids = {
        "gap": [thing((0.3, 0.3, 0.4), x=0.168)],
        "wall": [thing((0.02, 1.0, 0.4), x=0.012)],
        "like carton": [thing((0.3, 0.3, 0.4), x=0.152), carton((0.3, 0.3, 0.2), y=0.5)],
        "catalogue": [thing((0.3, 0.3, 0.4), x=0.152)],
    }[proof]
    pose = look_at(np.array([-0.15 * (proof != "gap"), 0, 0]), 1.6, 0.0, np.pi / 2)
    pipeline = Pipeline(Settings(), [Sku("tea", (0.3, 0.3, 0.2), 0.005)] if proof == "catalogue" else [])
    boxes = run(snap([carton((0.3, 0.3, 0.2), x=-0.15), *solids], pose), pipeline=pipeline).boxes
    assert boxes and not any("may_be_covered" in box.reasons for box in boxes)


def test_a_face_behind_something_is_hidden():
    post = thing((0.02, 0.07, 0.6), x=-0.6)
    shot = snap([carton((0.3, 0.4, 0.3)), post], AHEAD)
    assert "face_hidden" in run(shot).boxes[0].reasons


def test_a_leaning_carton_is_tilted():
    leaning = replace(carton(BOX), world_from_solid=rigid(about_axis(0, 0.5), (0, 0, 0.17)))
    assert run(snap([leaning])).boxes[0].reasons == ["tilted"]


@pytest.mark.parametrize("sensor", ["stereo", "tof", "scanner"])
def test_shadows_leave_room_for_hands_and_a_tote_with_no_depth_does_not(sensor):
    box, tote = carton((0.3, 0.35, 0.3)), thing((0.4, 0.3, 0.3), y=0.35)
    assert run(snap([box], AHEAD, sensor), gripper="dual_arm").boxes[0].pickable
    for colour in (5, 240):
        shot = without_depth(snap([box, tote], AHEAD, sensor), tote, colour)
        assert run(shot, gripper="dual_arm").boxes[0].reasons == ["clearance_unknown"]


@pytest.mark.parametrize(("seconds", "reasons"), [(1, []), (6, ["clearance_unknown"])])
def test_a_hand_needs_space_that_a_recent_view_saw_free(seconds, reasons):
    solids, aside = [carton((0.4, 0.3, 0.35))], look_at(np.array([0, 0, 0.1]), 1.6, 0.35, 0.45)
    assert run(snap(solids, aside), gripper="dual_arm").boxes[0].reasons == ["clearance_unknown"]
    pipeline = Pipeline(Settings(gripper="dual_arm"))
    run(snap(solids, look_at(np.array([0, 0, 0.1]), 1.6, -0.35, 0.45)), None, pipeline, 1)
    assert run(snap(solids, aside), None, pipeline, seconds * 10**9).boxes[0].reasons == reasons


@pytest.mark.parametrize("roll", [np.pi / 2, np.pi, -np.pi / 2, 0.6])
def test_left_and_right_come_from_up(roll):
    pose = look_at(np.array([0, 0, 0.1]), 1.6, 0.0, 0.5, roll)
    [box] = run(snap([carton((0.3, 0.35, 0.3))], pose), tf=False, gripper="dual_arm", up=tuple(pose[2, :3])).boxes
    assert [grasp.position[1] for grasp in box.moved(pose).grasps] == pytest.approx([0.175, -0.175], abs=0.006)


def test_hands_do_not_grip_a_column_that_may_be_two_cartons():
    shot = snap([carton((0.4, 0.3, 0.18)), carton((0.4, 0.3, 0.18), base=0.18)])
    assert run(shot, gripper="dual_arm").boxes[0].reasons == ["size_assumed"]
    assert run(shot).boxes[0].pickable
