from dataclasses import replace

import numpy as np
import pytest
from scenes import ABOVE, AHEAD, CAMERA, carton, drawn, errors, frame_of, roi_of, run, snap, thing, true_labels

from boxdet_ros.core.settings import Settings
from boxdet_ros.core.sku import Sku
from boxdet_ros.core.transform import about_axis, rigid
from boxdet_ros.doctor.warmup import warm_up
from boxdet_ros.evaluation.poses import Tally
from boxdet_ros.evaluation.trials import look, truths
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim.props import back_wall, tote
from boxdet_ros.sim.scene import look_at
from boxdet_ros.sim.shots import pinhole, random_shot


def test_warm_up_reaches_a_pick():
    assert warm_up(Pipeline().outliner) == 1


@pytest.mark.parametrize("sensor", ["stereo", "tof", "scanner"])
@pytest.mark.parametrize(
    ("pose", "yaw", "third"), [(ABOVE, 0.6, "support"), (AHEAD, 0.0, "measured"), (AHEAD, 0.7, "measured")]
)
def test_one_two_and_three_faces(sensor, pose, yaw, third):
    [box] = run(snap([carton((0.4, 0.3, 0.2), yaw=yaw)], pose, sensor)).boxes
    assert box.size == pytest.approx([0.4, 0.3, 0.2], abs=0.008)
    assert box.position == pytest.approx([0, 0, 0.1], abs=0.005)
    assert np.abs(box.rotation.T @ about_axis(2, yaw)) == pytest.approx(np.eye(3), abs=0.025)
    assert box.rotation[2, 2] > 0 and np.linalg.det(box.rotation) == pytest.approx(1)
    assert box.size_source == ["measured", "measured", third]


def test_flush_cartons_are_parted_by_colour():
    turn = about_axis(2, 0.7)[:2, :2]
    layer = [
        carton((0.3, 0.22, 0.2), *(turn @ (i * 0.304, j * 0.224)), yaw=0.7) for i in (-1, 0, 1) for j in (-1, 0, 1)
    ]
    shot = snap(layer, look_at(np.zeros(3), 1.9, 0.0, np.pi / 2), "stereo")
    found = errors(shot, run(shot, tf=False))
    assert len(found) == 9 and all(error.good for error in found.values())


def test_random_scenes_are_accurate_safe_and_covered():
    tally, pipeline = Tally(), Pipeline()
    for layout, sensor in (
        ("pallet", "stereo"),
        ("pallet", "scanner"),
        ("mixed", "tof"),
        ("floor", "stereo"),
        ("wall", "tof"),
    ):
        for seed in range(6):
            shot = random_shot(layout, pinhole(848, 480), sensor, (11, seed))
            pipeline.tracker.reset()
            tally.add(look(pipeline, shot, np.random.default_rng(seed)).boxes, truths(shot))
    figures = tally.figures()
    assert figures["good"] > 0.88 and figures["centre_mm"] < 2 and figures["angle_deg"] < 0.5
    assert figures["unsafe"] == 0 and figures["extra"] < 0.05 and figures["pickable"] > figures["cartons"] / 2
    assert 0.9 <= figures["covered_position"] <= 0.99 and 0.9 <= figures["covered_rotation"] <= 0.99


@pytest.mark.parametrize("pose", [ABOVE, AHEAD])
@pytest.mark.parametrize(("shape", "size"), [("cylinder", (0.25, 0.25, 0.3)), ("ellipsoid", (0.3, 0.3, 0.3))])
def test_round_things_are_rejected(pose, shape, size):
    thing = carton(size, shape=shape, material="printed")
    result = run(snap([thing], pose), [roi_of(thing, pose)])
    assert not result.boxes and len(result.rejected) == 1


@pytest.mark.parametrize("sensor", ["stereo", "tof"])
@pytest.mark.parametrize("pose", [ABOVE, AHEAD])
@pytest.mark.parametrize(("shape", "size"), [("cylinder", (0.12, 0.12, 0.2)), ("pillow", (0.35, 0.25, 0.16))])
def test_small_cans_and_full_bags_are_never_picked(sensor, pose, shape, size):
    thing = carton(size, shape=shape, material="printed")
    assert not any(box.pickable for box in run(snap([thing], pose, sensor), [roi_of(thing, pose)]).boxes)


def test_an_open_tote_is_rejected():
    envelope = carton((0.6, 0.4, 0.3))
    assert not any(box.pickable for box in run(snap(tote(envelope)), [roi_of(envelope, ABOVE)]).boxes)


def test_a_picture_on_a_wall_is_rejected():
    pose = look_at(np.array([0, 0, 1.0]), 1.5, 0.2, 0.0)
    shot = snap([carton((0.002, 0.4, 0.3), base=0.85), back_wall(np.random.default_rng(0), 0.001)], pose)
    result = run(shot)
    assert not result.boxes and [rejection.reason for rejection in result.rejected] == ["flat"]


def test_two_heights_in_one_roi_give_no_wrong_box():
    shot = snap([carton((0.3, 0.25, 0.3), y=0.128), carton((0.3, 0.25, 0.18), y=-0.128, look=6)])
    result = run(shot, [[*shot.rois[:, :2].min(axis=0), *shot.rois[:, 2:].max(axis=0)]])
    assert len(result.boxes) + len(result.rejected) == 1 and result.scene != "empty"
    assert all(box.size[:2] == pytest.approx([0.3, 0.25], abs=0.01) for box in result.boxes)


def test_rois_on_the_halves_of_a_taped_carton_give_the_whole():
    shot = snap([carton((0.3, 0.44, 0.2))])
    x1, y1, x2, y2 = shot.rois[0].astype(int)
    middle = (x1 + x2) // 2
    shot.color[y1:y2, x1:x2], shot.color[y1:y2, middle - 9 : middle + 9], shot.color[y1:y2, middle] = 150, 170, 90
    [box] = run(shot, [[x1, y1, middle, y2], [middle, y1, x2, y2]]).boxes
    assert box.size[:2] == pytest.approx([0.44, 0.3], abs=0.008)


def test_two_rois_on_one_carton_give_one_box():
    shot = snap([carton((0.4, 0.3, 0.2), yaw=0.3)])
    result = run(shot, [shot.rois[0], shot.rois[0] + 3])
    assert len(result.boxes) == 1 and [rejection.reason for rejection in result.rejected] == ["duplicate"]


def test_bad_rois_fall_alone():
    shot = snap([carton((0.4, 0.3, 0.2))])
    result = run(shot, [[5, 5, 5, 5], [700, 500, 900, 600], [np.nan, 0, 90, 90], [90, 90, 10, 10], shot.rois[0]])
    assert len(result.boxes) == 1 and [rejection.reason for rejection in result.rejected] == ["bad_roi"] * 4


def test_any_roi_on_any_depth_gives_finite_boxes_or_a_reason():
    rng = np.random.default_rng(5)
    for seed, layout in enumerate(("pallet", "close", "floor", "wall", "conveyor", "mixed")):
        shot = random_shot(layout, pinhole(320, 240), "stereo", (12, seed))
        if seed % 2:
            shot = replace(
                shot,
                depth_mm=np.where(
                    rng.random((240, 320)) < 0.3, rng.integers(0, 60000, (240, 320)), shot.depth_mm
                ).astype(np.uint16),
            )
        corners = rng.uniform(-20, 300, (60, 2))
        result = run(shot, np.hstack([corners, corners + np.exp(rng.uniform(1.5, 6, (60, 2)))]))
        assert len(result.boxes) + len(result.rejected) >= 60
        assert all(
            np.isfinite(box.covariance).all() and np.isfinite(box.corners).all() and box.size.min() > 0
            for box in result.boxes
        )


def test_a_stack_seen_from_above_does_not_get_its_whole_height():
    shot = snap([carton((0.3, 0.25, 0.25)), carton((0.3, 0.25, 0.25), base=0.25)])
    [box] = run(shot).boxes
    assert box.size_source[2] == "assumed" and box.pickable
    assert abs(box.position[2] - 0.375) < 1.96 * box.covariance[2, 2] ** 0.5


def test_a_missed_neighbour_is_not_taken_for_the_support():
    shot = snap([carton((0.3, 0.25, 0.2)), carton((0.25, 0.2, 0.15), y=0.24)])
    [box] = run(shot, shot.rois[:1]).boxes
    assert box.size[2] == pytest.approx(0.2, abs=0.005)


def test_the_catalogue_names_a_box_and_fills_its_hidden_edge():
    shot = snap([carton((0.3, 0.25, 0.25)), carton((0.3, 0.25, 0.18), base=0.25)])
    tea, rice, soap = (
        Sku("tea", (0.18, 0.3, 0.25), 0.005),
        Sku("rice", (0.3, 0.25, 0.1), 0.005),
        Sku("soap", (0.4, 0.4, 0.18), 0.005),
    )
    [box] = run(shot, pipeline=Pipeline(Settings(), [tea, soap])).boxes
    assert (box.skus, box.size_source[2]) == (["tea"], "catalogue")
    assert (box.size[2], box.position[2]) == pytest.approx((0.18, 0.34), abs=0.003)
    [box] = run(shot, pipeline=Pipeline(Settings(), [tea, rice])).boxes
    assert (box.skus, box.size_source[2]) == (["tea", "rice"], "assumed")


def test_up_comes_from_the_floor_that_the_boxes_stand_on():
    pose = AHEAD @ rigid(about_axis(2, 1.2), (0, 0, 0))
    [box] = run(
        snap([carton((0.3, 0.2, 0.35), yaw=0.6), back_wall(np.random.default_rng(0), 0.8)], pose), tf=False
    ).boxes
    assert box.rotation[:, 2] == pytest.approx(pose[2, :3], abs=0.02) and box.pickable


def test_with_only_a_wall_behind_the_boxes_nothing_is_pickable():
    stack = [carton((0.3, 0.4, 0.3), base=0.3 * i, look=i) for i in range(6)]
    shot = snap(
        [*stack, back_wall(np.random.default_rng(0), 0.7)], look_at(np.array([0, 0, 1.3]), 1.6, 0.0, 0.0), camera=CAMERA
    )
    boxes = run(shot, tf=False).boxes
    assert len(boxes) >= 3 and all("up_unknown" in box.reasons and not box.pickable for box in boxes)


@pytest.mark.parametrize("yaw", [0, 0.2, 0.4])
def test_a_lone_carton_with_a_dark_flap_seam_is_one_pick(yaw):
    [box] = Pipeline()(frame_of(snap([carton((0.4, 0.3, 0.2), yaw=yaw)]))).boxes
    assert box.pickable and box.size[:2] == pytest.approx([0.4, 0.3], abs=0.008)


@pytest.mark.parametrize("shelf", [0.35, 0.45])
def test_the_floor_seen_under_a_shelf_is_not_the_support(shelf):
    solids = [carton((0.32, 0.35, 0.15), base=shelf), thing((0.5, 1.5, 0.03), base=shelf - 0.03)]
    shot = snap(solids, look_at(np.array([0, 0, shelf]), 1.4, 0.0, 0.55))
    labels = true_labels(shot)
    [box] = Pipeline()(frame_of(shot), drawn(labels * (labels == 1))).boxes
    assert box.size_source[2] == "measured" and box.size[2] == pytest.approx(0.15, abs=0.006)


def test_a_front_whose_foot_is_hidden_goes_down_to_the_floor():
    shot = snap([carton((0.2, 0.38, 0.3), 0.3), carton((0.2, 0.6, 0.22), -0.25)], look_at(np.zeros(3), 1.9, 0.0, 0.45))
    behind = max(Pipeline()(frame_of(shot), drawn(true_labels(shot))).boxes, key=lambda box: box.position[0])
    assert behind.size_source[2] == "assumed" and behind.size[2] == pytest.approx(0.3, abs=0.01)
