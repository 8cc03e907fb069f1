import cv2
import numpy as np
import pytest

from boxdet_ros.core.detections import Detections, Maps
from boxdet_ros.datasets.outlined import filled
from boxdet_ros.detection.basins import find_basins
from boxdet_ros.detection.heads import Head, decode
from boxdet_ros.detection.regions import as_regions
from boxdet_ros.training.data.targets import wanted_maps

LEFT, RIGHT, BOTH = [20, 20, 80, 100], [80, 20, 140, 100], [20, 20, 140, 100]


def maps_of(*boxes):
    codes = np.zeros((128, 160), np.uint16)
    for number, (x1, y1, x2, y2) in enumerate(boxes, 1):
        codes[y1:y2, x1:x2] = 8 * number + 5
    return Maps(*np.ascontiguousarray(wanted_maps(codes)[:, :, 0].transpose(2, 0, 1)))


def regions(maps, *boxes):
    chances = np.array(maps).clip(0.002, 0.998)
    return as_regions(np.log(chances / (1 - chances)), Detections.from_rois(boxes), (0.0, 0.0))


@pytest.mark.parametrize("seed", range(5))
def test_the_maps_that_are_taught_give_back_their_cartons_through_noise(seed):
    rng = np.random.default_rng(seed)
    xs, ys = 4 + 2 * rng.integers(9, 18, 4).cumsum(), 4 + 2 * rng.integers(9, 15, 4).cumsum()
    boxes = [[xs[i], ys[j], xs[i + 1], ys[j + 1]] for i in range(3) for j in range(3)]
    noise = [cv2.blur(rng.normal(0, 0.15, (64, 80)).astype(np.float32), (3, 3)) for _ in Maps._fields]
    found = regions(np.add(maps_of(*boxes), noise), *boxes)
    assert len(found) == 9 and np.abs(found.xyxy[:, None] - boxes).max(axis=2).min(axis=0).max() <= 2


def test_a_gap_in_an_outline_does_not_join_two_cartons():
    maps = maps_of(LEFT, RIGHT)
    maps.outline[25:33, 36:44] = 0
    assert np.count_nonzero(find_basins(maps, np.empty((0, 4)), np.empty(0), 0).cells) == 2


def test_a_stray_line_does_not_split_a_carton():
    maps = maps_of(BOTH)
    maps.outline[10:20, 39:41] = 1
    assert np.count_nonzero(find_basins(maps, np.empty((0, 4)), np.empty(0), 0).cells) == 1


def test_the_box_head_settles_a_faint_line_and_a_quarrel_leaves_doubt():
    maps = maps_of(LEFT, RIGHT)
    maps.outline[12:48, 36:44] *= 0.45
    assert len(regions(maps, BOTH)) == 1 and len(regions(maps, LEFT, RIGHT)) == 2
    sure = regions(maps_of(LEFT, RIGHT), LEFT, RIGHT)
    assert sure.doubts.max() < 0.2 < regions(maps_of(BOTH), LEFT, RIGHT).doubts.min()


def test_a_region_with_no_box_scores_less():
    found = regions(maps_of(LEFT, RIGHT), RIGHT)
    assert found.xyxy[0].tolist() == RIGHT and found.scores[1] < 0.6 * found.scores[0]


def test_outlines_enclose_their_regions():
    [[polygon]] = regions(maps_of(LEFT), LEFT).outlines
    assert filled([polygon], (128, 160)).sum() == pytest.approx(60 * 80, rel=0.04)


def test_a_segment_models_masks_become_regions():
    prototypes = np.full((1, 32, 40, 40), -1, np.float32)
    prototypes[0, 0, 10:20, 10:30] = 1
    rows = np.zeros((1, 37, 50), np.float32)
    rows[0, :6, 0] = 80, 80, 120, 120, 0.9, 1
    [[polygon]] = decode([rows, prototypes], Head("segment", False, ("box",)), 0.5).outlines
    assert [*polygon.min(axis=0), *polygon.max(axis=0)] == pytest.approx([40, 40, 120, 80], abs=2)


def test_repeated_boxes_back_a_region_but_split_none():
    maps, whole, halves = maps_of((20, 20, 140, 100)), [20, 20, 140, 100], [[20, 20, 80, 100], [80, 20, 140, 100]]
    maps.outline[10:50, 39:41] = 0.36
    chances, loose = np.array(maps).clip(0.002, 0.998), Detections.from_rois([0, 10, 160, 110])
    logits = np.log(chances / (1 - chances))
    plain = as_regions(logits, loose, (0.0, 0.0))
    backed = as_regions(logits, loose, (0.0, 0.0), Detections.from_rois([whole, *halves]))
    assert len(plain) == len(backed) == 1 and backed.scores[0] > plain.scores[0]
    assert len(regions(maps, *halves)) == 2
