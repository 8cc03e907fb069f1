"""Each verdict of the fit by name, on true regions, so that no network's weights come into it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scenes import AHEAD, carton, drawn, frame_of, snap, thing, true_labels

from boxdet_ros.core.reasons import Reason
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.scene.boxes import fit_boxes
from boxdet_ros.sim.scene import look_at

BOX = (0.4, 0.3, 0.2)


def verdict(shot, labels=None, **options):
    labels = true_labels(shot) == 1 if labels is None else labels
    _, fitted, rejected = fit_boxes(frame_of(shot), drawn(labels.astype(np.int32), **options))
    return rejected[0].reason if rejected else fitted[0].box.reasons


def test_a_sound_carton_has_no_reason():
    assert verdict(snap([carton(BOX)])) == []


def test_no_depth():
    shot = snap([carton(BOX)])
    shot.depth_mm[100:400, 200:450] = 0
    assert verdict(shot) == "no_depth"


def test_too_large():
    assert verdict(snap([carton((2.8, 2.0, 0.5))], look_at(np.zeros(3), 6, 0.0, np.pi / 2))) == "too_large"


def test_too_thin():
    assert verdict(snap([carton((0.2, 0.012, 0.05))], look_at(np.zeros(3), 0.4, 0.0, np.pi / 2))) == "too_thin"


def test_curved():
    pose = look_at(np.array([0, 0, 0.25]), 0.9, 0, 0)
    assert verdict(snap([carton((0.15, 0.15, 0.5), shape="cylinder")], pose, "scanner")) == "curved"


def test_no_rectangle():
    shot = snap([carton((0.3, 0.3, 0.2), shape="cylinder")])
    assert verdict(shot) == "no_rectangle"


def test_not_a_cuboid():
    shot = snap([carton(BOX)], sensor="scanner")
    holes = (np.indices((480, 640)) // 16).sum(axis=0) % 3 == 0
    assert verdict(replace(shot, depth_mm=np.where(holes, 1600, shot.depth_mm).astype(np.uint16))) == "not_a_cuboid"


def test_no_edges():
    shot = snap([carton((1.2, 1.5, 0.2))], look_at(np.zeros(3), 0.9, 0.0, np.pi / 2))
    assert verdict(shot) == "no_edges"


def test_poor_fit():
    shot = snap([carton(BOX)])
    labels = true_labels(shot)
    rows, columns = np.nonzero(labels)
    labels[: int(np.quantile(rows, 0.45)), : int(np.quantile(columns, 0.45))] = 0
    assert verdict(shot, labels) == ["poor_fit"]


def test_ambiguous():
    assert verdict(snap([carton(BOX)]), doubt=0.9) == ["ambiguous"]


def test_edge_not_seen():
    pose = look_at(np.array([0, 0, 0.2]), 1.6, 0.0, 0.05)
    shot = snap([carton((0.3, 0.4, 0.4)), thing((0.02, 0.2, 0.6), x=-0.8, y=0.15)], pose)
    [box] = Pipeline()(frame_of(shot), drawn((true_labels(shot) == 1).astype(np.int32))).boxes
    assert box.reasons == ["edge_not_seen"] and "assumed" in box.size_source[:2]


def test_a_side_that_a_neighbour_cuts_off_is_not_measured():
    shot = snap([carton((0.3, 0.3, 0.3)), carton((0.25, 0.5, 0.15), x=-0.277, look=8)], AHEAD)
    tall = Pipeline()(frame_of(shot), drawn(true_labels(shot))).boxes[0]
    assert abs(tall.size[2] - 0.3) < max(0.01, 3 * tall.face_sigma[2, 0]) and tall.size_source[2] != "measured"


def test_a_line_of_print_does_not_end_a_side():
    shot = snap([carton((0.3, 0.4, 0.3))], AHEAD)
    band = shot.color.copy()
    band[265:272] = 10
    [box] = Pipeline()(frame_of(replace(shot, color=band)), drawn(true_labels(shot))).boxes
    assert box.size[2] == pytest.approx(0.3, abs=0.006)


@pytest.mark.parametrize("reason", Reason)
def test_each_reason_is_tested_and_documented(reason):
    root = Path(__file__).parents[2]
    assert any(f'"{reason}"' in path.read_text() for path in root.glob("test/*/test_*.py"))
    assert f"`{reason}`" in (root / "docs/picking.md").read_text()
