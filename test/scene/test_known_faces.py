"""Known sizes and occlusions regroup regions. These are drawn by the tests, so no network's weights come into it."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import carton, drawn, frame_of, snap, thing, true_labels

from boxdet_ros.core.detections import Regions
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.sku import Sku
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim.scene import look_at
from boxdet_ros.tracking.products import Product, Products

SIZE = (0.3, 0.2, 0.11)
TEA = [Sku("tea", SIZE, 0.005)]


def row(count):
    shot = snap([carton(SIZE, y=0.202 * (i - (count - 1) / 2)) for i in range(count)])
    labels = true_labels(shot)
    return shot, labels, Regions.from_labels(labels, (0.0, 0.0), (2.0, 2.0)).outline


def faces(shot, labels, outline=None, skus=()):
    boxes = Pipeline(skus=skus)(frame_of(shot), drawn(labels, outline)).boxes
    return np.array(sorted(box.size[:2].tolist() for box in boxes))


def test_a_catalogue_splits_what_the_network_merged():
    shot, labels, outline = row(2)
    assert faces(shot, labels.clip(max=1), outline) == pytest.approx(np.array([[0.402, 0.3]]), abs=0.01)
    assert faces(shot, labels.clip(max=1), outline, TEA) == pytest.approx(np.tile(SIZE[:2], (2, 1)), abs=0.01)


def test_repetition_splits_with_no_catalogue():
    shot, labels, outline = row(5)
    assert faces(shot, labels.clip(max=4), outline) == pytest.approx(np.tile(SIZE[:2], (5, 1)), abs=0.01)


def test_a_larger_carton_with_no_line_across_it_stays_whole():
    shot = snap([carton((0.3, 0.4, 0.15))])
    assert faces(shot, true_labels(shot), skus=TEA) == pytest.approx(np.array([[0.4, 0.3]]), abs=0.01)


def test_a_catalogue_joins_what_print_cut_in_two():
    shot, labels, _ = row(1)
    labels[120:] *= 2
    assert faces(shot, labels, skus=TEA) == pytest.approx(np.array([SIZE[:2]]), abs=0.01)


@pytest.mark.parametrize(("lower", "count"), [(0.0, 1), (0.06, 2)])
def test_pieces_on_either_side_of_an_occluder_join_if_they_are_level(lower, count):
    halves = [carton((0.25, 0.25, 0.2), y=-0.125), carton((0.25, 0.25, 0.2 - lower), y=0.125)]
    shot = snap([*halves, thing((0.5, 0.08, 0.08), base=0.2)])
    labels = true_labels(shot)
    assert len(faces(shot, labels * (labels < 3))) == count


def test_a_rim_out_of_view_is_completed_from_a_like_carton():
    shot = snap([carton(SIZE), carton(SIZE, y=0.4), thing((0.5, 0.1, 0.005), y=0.42, base=0.5)])
    labels = true_labels(shot)
    covered = max(Pipeline()(frame_of(shot), drawn(labels * (labels < 3))).boxes, key=lambda box: box.position[1])
    assert "learned" in covered.size_source and covered.size[:2] == pytest.approx(SIZE[:2], abs=0.008)


def cut(size, share, strength):
    """One plain carton that the network drew as two, with this much outline between them and its usual score."""
    shot = snap([carton(size)], look_at(np.zeros(3), 4 * size[0], 0.0, np.pi / 2))
    labels = true_labels(shot)
    shot.color[labels.repeat(2, 0).repeat(2, 1) > 0] = 150
    outline, line = (
        Regions.from_labels(labels, (0.0, 0.0), (2.0, 2.0)).outline,
        int(np.quantile(labels.nonzero()[0], share)),
    )
    outline[line - 1 : line + 1] = np.maximum(outline[line - 1 : line + 1], strength * labels[line - 1 : line + 1])
    labels[line:] *= 2
    found = replace(drawn(labels, outline), scores=np.full(2, 0.8))
    return Pipeline(Settings(cup_diameter=0.02))(frame_of(shot), found).boxes


def test_unlike_pieces_of_a_small_box_are_one_and_like_ones_two():
    [box] = cut((0.2, 0.05, 0.04), 0.3, 0.85)
    assert box.pickable and box.size[:2] == pytest.approx([0.2, 0.05], abs=0.005)
    assert len(cut((0.2, 0.05, 0.04), 0.5, 1.0)) == 2


@pytest.mark.parametrize(("strength", "reasons"), [(0.6, [["ambiguous"]]), (0.85, [["ambiguous"]] * 2), (1, [[], []])])
def test_like_shipping_cartons_join_only_across_a_faint_line_and_are_then_not_picked(strength, reasons):
    assert [box.reasons for box in cut((0.5, 0.3, 0.2), 0.5, strength)] == reasons


def after_picks(count, shot, labels):
    pipeline = Pipeline()
    pipeline.tracker.picks.products = Products((Product(np.array(SIZE), count),))
    return pipeline(frame_of(shot), drawn(labels)).boxes


@pytest.mark.parametrize(("picks", "widths"), [(2, [0.3]), (4, [0.2, 0.2])])
def test_a_load_of_one_product_is_split_where_the_network_drew_no_line(picks, widths):
    shot, labels, _ = row(2)
    assert [box.size[1] for box in after_picks(picks, shot, labels.clip(max=1))] == pytest.approx(widths, abs=0.01)


def test_half_of_a_larger_carton_is_not_picked_for_the_product():
    shot = snap([carton((0.3, 0.4, 0.15))])
    labels = true_labels(shot)
    shot.color[labels.repeat(2, 0).repeat(2, 1) > 0] = 150
    boxes = after_picks(4, shot, labels)
    assert boxes and not any(box.pickable and box.size[1] < 0.25 for box in boxes)


def test_two_sure_cartons_are_not_merged_into_a_size_that_another_had():
    shot, labels, outline = row(2)
    pipeline = Pipeline()
    pipeline.tracker.picks.products = Products((Product(np.array([0.402, 0.3, 0.11]), 2),))
    assert len(pipeline(frame_of(shot), drawn(labels, 0.9 * outline)).boxes) == 2
