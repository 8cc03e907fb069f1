import json
import threading
from dataclasses import replace

import numpy as np
import pytest
from scenes import carton, run, snap, spoiled

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.settings import Settings
from boxdet_ros.datasets.labelled import read_dataset
from boxdet_ros.detection.detector import Detector
from boxdet_ros.detection.heads import Head
from boxdet_ros.io.frames import make_frame
from boxdet_ros.io.outputs.overlay import draw_overlay
from boxdet_ros.io.outputs.record import record_json
from boxdet_ros.picking.inspection import Inspection, inspect, look_closely
from boxdet_ros.picking.relief import reliefs
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim.flaws import FLAWS, spoil
from boxdet_ros.sim.scene import look_at
from boxdet_ros.sim.textures import Photos

SECOND = 10**9
ROW = snap([carton((0.25, 0.25, 0.3 - 0.05 * i), y=0.33 * (i - 1)) for i in range(3)])


def blue_finder(gate=None, sizes=None, score=0.9):
    """An inspector that calls pure blue a tear."""

    def network(image):
        assert gate is None or gate.wait(20)
        (sizes if sizes is not None else []).append(image.shape[:2])
        rows, columns = np.nonzero((image == (0, 0, 255)).all(axis=2))
        found = [columns.mean(), rows.mean(), 12, 12, score] if len(rows) else [0] * 5
        return [np.array(found, np.float32).reshape(1, 5, 1)]

    return Detector(network, Head("detect", False, ("tear",)), (64, 64))


def marked(point):
    color, (x, y) = ROW.color.copy(), np.round(point).astype(int)
    color[y - 3 : y + 3, x - 3 : x + 3] = (0, 0, 255)
    return replace(ROW, color=color)


def inspecting(count=3, gate=None):
    pipeline = Pipeline(Settings(inspected_picks=count), live=gate is not None)
    pipeline.inspection = Inspection([blue_finder(gate)])
    return pipeline


def reasons(result):
    return [box.reasons for box in sorted(result.boxes, key=lambda box: -box.corners[:, 2].max())]


def test_inspectors_are_off_by_default_and_named_when_wrong():
    assert Pipeline().inspection is None and Settings(inspectors=[""]).inspectors == ()
    assert Settings(inspectors="damage").inspectors == ("damage",)
    with pytest.raises(BoxdetError, match="neither a file nor a shipped model"):
        Pipeline(Settings(inspectors=["dammage"]))


def test_a_finding_bars_its_box_and_the_next_sound_one_is_inspected():
    middle = ROW.cartons[0].face_corners.mean(axis=0)
    result = run(shot := marked(middle), pipeline=inspecting(count=1))
    assert reasons(result) == [["tear"], [], ["not_inspected"]]
    assert [bool(box.grasps) for box in result.boxes] == [True, False, False]
    (finding,) = json.loads(record_json(result))["boxes"][1]["findings"]
    assert np.reshape(finding["roi"], (2, 2)).mean(axis=0) == pytest.approx(middle, abs=2)
    assert (draw_overlay(shot.color, result, shot.camera) == (255, 80, 255)).all(axis=2).any()


def test_a_finding_beside_the_box_is_not_its_own():
    roi = ROW.rois[0]
    assert reasons(run(marked(((roi[0] + roi[2]) / 2, roi[1] - 6)), pipeline=inspecting())) == [[], [], []]


def test_a_finding_stays_until_three_clean_looks():
    pipeline = inspecting()
    shots = [ROW, marked(ROW.cartons[0].face_corners.mean(axis=0)), ROW, ROW, ROW]
    seen = [reasons(run(shot, pipeline=pipeline, stamp_ns=i * SECOND))[0] for i, shot in enumerate(shots)]
    assert seen == [[], ["tear"], ["tear"], ["tear"], []]


def test_live_frames_never_wait_and_old_verdicts_lapse():
    pipeline = inspecting(gate=(gate := threading.Event()))
    assert reasons(run(ROW, pipeline=pipeline)) == reasons(run(ROW, pipeline=pipeline)) == [["not_inspected"]] * 3
    gate.set()
    pipeline.inspection._running.result()
    gate.clear()
    assert reasons(run(ROW, pipeline=pipeline)) == [[], ["not_inspected"], ["not_inspected"]]
    assert reasons(run(ROW, pipeline=pipeline, stamp_ns=6 * SECOND)) == [["not_inspected"]] * 3
    gate.set()


def test_the_cut_out_is_seen_whole_and_at_full_resolution():
    look_closely([blue_finder(sizes=(sizes := []))], np.zeros((2160, 3840, 3), np.uint8), [100, 100, 900, 500], 0.5)
    assert sizes == [(32, 64), (480, 960)]


@pytest.mark.parametrize("kind", FLAWS)
def test_a_flaw_lies_within_its_label(kind):
    rng, face = np.random.default_rng(1), np.array([[30, 20], [190, 30], [180, 170], [20, 160]])
    for _ in range(8):
        image = np.full((200, 220, 3), (170, 130, 90), np.uint8)
        x1, y1, x2, y2 = spoil(image, face, kind, rng, Photos()).round().astype(int)
        change = np.abs(image - np.array((170, 130, 90))).sum(axis=2)
        assert change[y1:y2, x1:x2].sum() > 0.6 * change.sum() > 500


@pytest.mark.parametrize("kind", ["tear", "broken", "foreign_object"])
def test_the_shipped_inspectors_bar_a_flawed_carton_and_pass_a_sound_one(kind):
    shot = snap([carton((0.5, 0.45, 0.4))])
    pipeline = Pipeline(Settings(inspectors=["damage", "foreign-objects"]))
    assert run(shot, pipeline=pipeline).boxes[0].pickable
    barred = 0
    for seed in range(5):
        pipeline.tracker.reset()
        barred += bool(run(spoiled(shot, kind, seed), pipeline=pipeline).boxes[0].findings)
    assert barred >= 3


def test_simulated_flaws_read_back(boxdet, tmp_path):
    assert boxdet("simulate", tmp_path / "set", "--format", "flaws", "--count", 12)[0] == 0
    damage, loose = (read_dataset(tmp_path / "set" / name) for name in ("damage", "foreign-objects"))
    assert (damage.names, loose.names) == (["tear", "scratch", "broken"], ["foreign_object"])
    assert all(sum(len(sample.xyxy) for sample in dataset.samples("train")) > 1 for dataset in (damage, loose))


def pressed(rise_mm, rows=slice(232, 244), columns=slice(310, 322), sensor="tof"):
    """The labels on a carton whose depth has a flaw that colour does not show."""
    shot = snap([carton((0.5, 0.45, 0.4))], sensor=sensor)
    shot.depth_mm[rows, columns] = shot.depth_mm[rows, columns].astype(int) - rise_mm
    frame, blind = make_frame(shot.color, shot.depth_mm, shot.camera), blue_finder()
    both = replace(blind, head=Head("detect", False, ("broken", "foreign_object")))
    [box] = run(shot, tf=False).boxes
    assert not inspect([blind], frame, box, 0.5), "depth speaks only for an inspector that has its labels"
    return [found.label for found in inspect([both], frame, box, 0.5)]


@pytest.mark.parametrize("sensor", ["stereo", "tof", "scanner"])
@pytest.mark.parametrize(
    ("rise_mm", "labels"), [(0, []), (-25, ["broken"]), (-150, ["broken"]), (25, ["foreign_object"])]
)
def test_depth_shows_hollows_and_things_whatever_the_print(sensor, rise_mm, labels):
    assert pressed(rise_mm, sensor=sensor) == labels


def test_a_hand_hole_is_no_damage_and_a_hole_beside_it_is():
    for width, left, labels in ((34, 303, []), (34, 260, ["broken"])):
        shot = snap([carton((0.3, 0.5, 0.4))], look_at(np.array([0, 0, 0.2]), 1.6, 0.0, 0.1))
        shot.depth_mm[195:205, left : left + width] += 80
        [box] = run(shot, tf=False, up=(0, -1, 0)).boxes
        faces = reliefs(make_frame(shot.color, shot.depth_mm, shot.camera), box)
        assert [found.label for face in faces for found in face.flaws()] == labels


@pytest.mark.parametrize(
    ("score", "rise_mm", "barred"), [(0.7, 0, False), (0.95, 0, True), (0.3, 3, True), (0.3, -3, False)]
)
def test_depth_weighs_what_colour_finds(score, rise_mm, barred):
    shot = snap([carton((0.5, 0.45, 0.4))], sensor="scanner")
    [box] = run(shot, tf=False).boxes
    shot.color[232:244, 310:322] = (0, 0, 255)
    shot.depth_mm[232:244, 310:322] = shot.depth_mm[232:244, 310:322].astype(int) - rise_mm
    finder = replace(blue_finder(score=score), head=Head("detect", False, ("foreign_object",)))
    assert bool(inspect([finder], make_frame(shot.color, shot.depth_mm, shot.camera), box, 0.5)) == barred


@pytest.mark.parametrize(("label", "scale", "barred"), [("tear", 1, True), ("tear", 0.2, False), ("stain", 0.2, True)])
def test_a_speck_of_a_tear_bars_nothing(label, scale, barred):
    shot = snap([carton((0.5, 0.45, 0.4))])
    [box] = run(shot, tf=False).boxes
    shot.color[232:244, 310:322] = (0, 0, 255)
    box.position, box.size = scale * box.position, scale * box.size
    finder = replace(blue_finder(), head=Head("detect", False, (label,)), limit_hw=(256, 256))
    assert bool(inspect([finder], make_frame(shot.color, shot.depth_mm, shot.camera), box, 0.5)) == barred
