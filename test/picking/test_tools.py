from dataclasses import replace

import numpy as np
import pytest
from scenes import AHEAD, carton, drawn, frame_of, run, snap, thing, true_labels, without_depth

from boxdet_ros.core.box import TOP
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.sku import Sku
from boxdet_ros.core.solids import as_solids
from boxdet_ros.core.transform import about_axis, invert, rigid
from boxdet_ros.evaluation.tools import entered, held
from boxdet_ros.picking.suction import suction
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.scene.space import Space, View
from boxdet_ros.sim import props
from boxdet_ros.sim.scene import look_at
from boxdet_ros.sim.shots import pinhole, random_shot

CUPS = tuple(value for x in (-0.18, -0.06, 0.06, 0.18) for y in (-0.12, 0, 0.12) for value in (x, y))
PLATE = {"tool_size": (0.45, 0.35, 0.15), "cups": CUPS}
HIGH = look_at(np.zeros(3), 2.0, np.pi / 2, np.pi / 2)
BOX = carton((0.34, 0.22, 0.2))


def checked(shot, **settings):
    """The boxes, once each grasp is known to enter nothing and to hold its own cartons only."""
    labels, tool = true_labels(shot), Settings(**settings)
    labels *= np.array([False] + [solid.is_carton for solid in shot.scene.solids])[labels]
    boxes = Pipeline(tool)(frame_of(shot), drawn(labels)).boxes
    for grasp in (grasp for box in boxes for grasp in box.grasps):
        cartons = held(shot.scene, grasp, tool)
        assert not entered(shot.scene, grasp, tool) and None not in cartons and len(cartons) == 1 + len(grasp.along)
        assert np.linalg.det(grasp.rotation) == pytest.approx(1)
    return boxes


def test_a_wide_plate_switches_on_most_cups_and_none_on_a_flush_neighbour():
    layer = [carton((0.34, 0.22, 0.2), x, y) for x in (-0.345, 0, 0.345) for y in (-0.225, 0, 0.225)]
    for sensor in ("stereo", "tof", "scanner"):
        assert [len(box.grasps[0].cups) for box in checked(snap(layer, HIGH, sensor), **PLATE)] == [6] * 9


@pytest.mark.parametrize("rise", [0.012, 0.1])
@pytest.mark.parametrize("neighbour", [carton, thing])
def test_it_moves_aside_for_a_taller_neighbour(neighbour, rise):
    shot = snap([BOX, neighbour((0.3, 0.3, 0.2 + rise), x=0.34)], HIGH)
    [grasp] = min(checked(shot, **PLATE), key=lambda box: box.position[0]).grasps
    assert grasp.position[0] < 0 and len(grasp.cups) >= 4


def test_where_the_body_cannot_go_there_is_no_pick():
    posts = [thing((0.04, 0.04, 0.3), x, y) for x in (-0.2, 0.2) for y in (-0.14, 0.14)]
    posts += [thing((0.04, 0.04, 0.3), 0, y) for y in (-0.15, 0.15)]
    shot = snap([BOX, *posts], HIGH)
    assert run(shot).boxes[0].pickable and run(shot, **PLATE).boxes[0].reasons == ["no_clearance"]


def test_the_body_stays_out_of_what_has_no_depth():
    dark = thing((0.3, 0.4, 0.4), x=0.36)
    assert checked(without_depth(snap([BOX, dark], HIGH), dark, 5), **PLATE)[0].grasps[0].position[0] < 0


def test_it_turns_to_fit_a_tote():
    tote = props.tote(carton((0.62, 0.46, 0.3), base=0.001))
    [box] = checked(
        snap([*tote, carton((0.2, 0.15, 0.1), base=0.013, yaw=0.7)], look_at(np.zeros(3), 1.4, 0.0, np.pi / 2)), **PLATE
    )
    assert abs(box.grasps[0].rotation[0, 0]) > 0.98


def test_random_mixed_pallets():
    shots = (random_shot("mixed", pinhole(640, 480), "tof", (31, seed)) for seed in range(6))
    assert sum(checked(shot, **PLATE)[0].pickable for shot in shots) >= 5


def test_a_row_is_taken_at_once_but_not_with_a_lower_carton():
    for last, count in ((0.2, 3), (0.18, 2)):
        row = [carton((0.14, 0.22, height), x) for x, height in ((-0.144, 0.2), (0, 0.2), (0.144, last))]
        boxes = checked(snap(row, HIGH), max_boxes_a_pick=4, **PLATE)
        assert len(boxes[0].grasps[0].along) == count - 1 and {*boxes[0].grasps[0].along} < {box.id for box in boxes}
    assert not checked(snap(row, HIGH), **PLATE)[0].grasps[0].along


def test_skus_only():
    pipeline = Pipeline(Settings(skus_only=True), [Sku("tea", (0.34, 0.22, 0.2), 0.008)])
    boxes = run(snap([BOX, carton((0.3, 0.3, 0.2), y=0.45)]), pipeline=pipeline).boxes
    assert [box.reasons for box in boxes] == [[], ["unlisted"]]
    with pytest.raises(BoxdetError, match="no catalogue"):
        Pipeline(Settings(skus_only=True))


@pytest.mark.parametrize(
    ("others", "settings", "reasons"),
    [
        ([], {"pad_size": (0.15, 0.1)}, []),
        ([], {"pad_size": (0.15, 0.35)}, ["no_flat_patch"]),
        ([thing((0.03, 0.15, 0.1), x=-0.38)], {}, ["no_clearance"]),
        ([thing((0.03, 0.15, 0.1), x=-0.38)], {"lift": 0.15}, []),
        ([thing((0.1, 0.9, 0.02), x=0.1, base=0.5)], {"lift": 0.25}, ["no_clearance"]),
    ],
)
def test_pads_must_fit_and_the_way_out_must_be_clear(others, settings, reasons):
    shot = snap([carton((0.3, 0.35, 0.3)), *others], AHEAD)
    assert run(shot, gripper="dual_arm", **settings).boxes[0].reasons == reasons


def test_one_of_several_workspaces_is_active_and_tracks_survive_the_change():
    shot = snap([carton((0.3, 0.2, 0.2), y=y) for y in (-0.3, 0.3)])
    values = {"workspaces": (-1, -1, 0, 1, 0, 1, -1, 0, 0, 1, 1, 1), "workspace_names": ("right", "left")}
    pipeline = Pipeline(Settings(**values))
    right, left = run(shot, pipeline=pipeline).boxes
    assert right.position[1] < 0 and left.reasons == ["outside_workspace"]
    pipeline.configure(Settings(**values, active_workspace="left"))
    assert [(box.id, box.pickable) for box in run(shot, pipeline=pipeline).boxes] == [
        (left.id, True),
        (right.id, False),
    ]
    with pytest.raises(BoxdetError, match="expected one of workspace_names"):
        Settings(**values, active_workspace="middle")
    with pytest.raises(BoxdetError, match=r"model: .* restart"):
        pipeline.configure(Settings(model="rew-yolo"))


@pytest.mark.parametrize("lean", [0, 7])
def test_the_plate_follows_a_lean_only_if_depth_bears_it_out(lean):
    pose = BOX.world_from_solid @ rigid(about_axis(1, np.radians(lean)), (0, 0, 0))
    shot = snap([replace(BOX, world_from_solid=pose)], HIGH, "tof")
    camera_from_world, frame = invert(HIGH), frame_of(shot)
    [box] = Pipeline(Settings(up=(0, 0, -1)))(frame, drawn(true_labels(shot))).moved("", camera_from_world).boxes
    top, box.rotation = box.face_centre(TOP), camera_from_world[:3, :3] @ about_axis(1, np.radians(7))
    box.position = top - box.rotation[:, 2] * box.size[2] / 2
    space, up = Space(View.of(frame)), camera_from_world[:3, 2]
    [grasp] = suction(space, box, as_solids([box]), 0, up, Settings(**PLATE))
    assert np.degrees(np.arccos(min(-up @ grasp.rotation[:, 2], 1))) == pytest.approx(lean, abs=0.1)
