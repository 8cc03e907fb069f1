import cv2
import numpy as np
import pytest

from boxdet_ros.core.detections import Detections, enclosing_rectangles, rectangle_corners
from boxdet_ros.core.overlap import overlaps
from boxdet_ros.detection import vectors
from boxdet_ros.detection.heads import Head, decode
from boxdet_ros.evaluation.detections import score_detections


def random_boxes(count, seed=0):
    return np.random.default_rng(seed).uniform((100, 100, 10, 10, -4), (160, 160, 90, 90, 4), (count, 5))


def detections(rotated):
    corners = rectangle_corners(rotated := np.array(rotated, float))
    xyxy = np.c_[corners.min(axis=1), corners.max(axis=1)]
    return Detections(xyxy, np.linspace(0.9, 0.6, len(xyxy)), np.zeros(len(xyxy), int), ("box",), rotated)


def network_rows(found):
    rows = vectors.encode(found.xyxy, found.rotated)[0]
    rows[:, -1] -= 0.5
    return np.c_[(found.xyxy[:, :2] + found.xyxy[:, 2:]) / 2, found.xyxy[:, 2:] - found.xyxy[:, :2]], rows


def test_overlap_agrees_with_opencv():
    boxes = random_boxes(30)
    corners, areas = rectangle_corners(boxes), boxes[:, 2] * boxes[:, 3]
    shared = np.array([[cv2.intersectConvexConvex(np.float32(a), np.float32(b))[0] for b in corners] for a in corners])
    np.fill_diagonal(shared, areas)
    assert overlaps(corners, corners) == pytest.approx(shared / (areas + areas[:, None] - shared), abs=1e-3)
    assert overlaps(rectangle_corners(enclosing_rectangles(corners)), corners).diagonal().min() > 0.999


def test_boundary_vectors_round_trip_at_any_angle_and_scale():
    found = detections(random_boxes(300))
    assert overlaps(rectangle_corners(vectors.decode(*network_rows(found))), found.corners).diagonal().min() > 0.9999
    larger = detections(found.rotated * (7, 7, 7, 7, 1))
    assert network_rows(larger)[1] == pytest.approx(network_rows(found)[1])


def test_the_vectors_that_are_learned_never_jump():
    found = detections([(100, 100, 60, 30, angle) for angle in np.radians(np.arange(0, 360, 0.5))])
    wanted, known = vectors.encode(found.xyxy, found.rotated)
    assert np.abs(np.diff(wanted, axis=0) * known[1:] * known[:-1])[:, :16].max() < 0.05
    assert known[np.arange(len(known)), 8 * wanted[:, 16].astype(int)].all()


def test_rotated_nms_keeps_packed_neighbours_and_drops_repeats():
    found = detections([(200, 200, 160, 20, np.pi / 4), (185, 215, 160, 20, np.pi / 4), (201, 201, 158, 20, 0.8)])
    xywh, rows = network_rows(found)
    output = np.c_[xywh, found.scores, rows].T[None]
    assert decode([output], Head("vectors", False, ("box",)), 0.3).rotated[:, :2] == pytest.approx(
        found.rotated[:2, :2], abs=0.6
    )
    assert len(decode([output[:, :5]], Head("detect", False, ("box",)), 0.3)) == 1


def test_rotated_map_tells_apart_what_upright_map_cannot():
    truth, mirrored = detections([(100, 100, 120, 30, 0.7)]), detections([(100, 100, 120, 30, -0.7)])
    right, wrong = score_detections([truth], [truth], 0.5), score_detections([mirrored], [truth], 0.5)
    assert (right.rotated_map50_95, wrong.map50_95, wrong.rotated_map50) == pytest.approx((1, 1, 0))
    assert score_detections([truth], [truth.upright], 0.5).rotated_map50 is None
