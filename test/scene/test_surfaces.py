import json

import numpy as np
import pytest
from scenes import carton, drawn, frame_of, run, snap, true_labels

from boxdet_ros.io.outputs.record import record_json
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim import props
from boxdet_ros.sim.scene import look_at

HIGH = look_at(np.zeros(3), 2.1, 1.2, 1.5)
DECK = props.pallet(np.random.default_rng(1), 1.2, 0.8)
LAYER = [carton((0.39, 0.39, 0.2), x, y, 0.144) for x in (-0.4, 0, 0.4) for y in (-0.2, 0.2)]


def tote(seed=0):
    return props.tapered_tote(np.random.default_rng(seed), carton((0.6, 0.4, 0.25), base=0.004, yaw=0.3))


@pytest.mark.parametrize("load", [[], LAYER[2:3]])
def test_a_pallet_has_a_pose_and_is_no_box(load):
    record = json.loads(record_json(run(snap([*DECK, *load], HIGH))))
    [pallet] = record["surfaces"]
    assert pallet["kind"] == "pallet" and len(record["boxes"]) == len(load)
    assert pallet["size"] == pytest.approx([1.2, 0.8, 0.144], abs=0.03)
    assert pallet["position"] == pytest.approx([0, 0, 0.072], abs=0.015)


@pytest.mark.parametrize("seed", range(3))
def test_a_closed_wooden_deck_is_empty(seed):
    result = run(snap([props.closed_deck(np.random.default_rng(seed), 1.2, 1.0)], HIGH), [])
    assert result.scene == "empty" and result.surfaces[0].kind == "pallet"


def test_a_missed_layer_as_high_as_a_deck_is_no_pallet():
    flat = [carton((0.39, 0.39, 0.14), x, y) for x in (-0.395, 0, 0.395) for y in (-0.197, 0.197)]
    result = run(snap(flat, HIGH), [])
    assert result.scene == "unknown" and not result.surfaces


def test_a_sheet_has_suction_points_and_hides_the_cartons_that_stick_out():
    shot = snap([*DECK, *LAYER, carton((0.9, 0.8, 0.003), 0.15, 0, 0.344, material="card", look=8)], HIGH)
    labels = true_labels(shot)
    result = Pipeline()(frame_of(shot), drawn(labels * np.isin(labels, len(DECK) + np.arange(1, 3))))
    sheet = result.surfaces[0]
    assert result.scene == sheet.kind == "sheet" and not result.boxes and len(sheet.grasps) == 4
    assert "under_sheet" in {each.reason for each in result.rejected}
    for grasp in sheet.grasps:
        assert (np.abs(grasp.position - (0.15, 0, 0.347)) < (0.42, 0.37, 0.006)).all() and grasp.rotation[2, 2] < -0.99


def test_a_sheet_that_carries_a_carton_has_no_suction_points():
    load = [carton((1.2, 0.8, 0.003), base=0.344, material="card"), carton((0.3, 0.2, 0.2), base=0.347)]
    for rois in (None, []):
        assert not any(surface.grasps for surface in run(snap([*DECK, *LAYER, *load], HIGH), rois).surfaces)


@pytest.mark.parametrize("seed", range(4))
def test_a_tote_is_empty_only_with_nothing_in_it(seed):
    pose, inside = look_at(np.zeros(3), 1.3, seed, 1.45), carton((0.12, 0.1, 0.05), base=0.005)
    result = run(snap(tote(seed), pose), [])
    [found] = result.surfaces
    assert (result.scene, found.kind) == ("empty", "tote") and found.size[2] == pytest.approx(0.25, abs=0.025)
    assert abs(found.rotation[:2, 0] @ (np.cos(0.3), np.sin(0.3))) > 0.99 and 0.58 < found.size[0] < 0.85
    assert run(snap([*tote(seed), inside], pose), []).scene == "unknown"
    [box] = run(snap([*tote(seed), inside], pose)).boxes
    assert box.size[2] == pytest.approx(0.05, abs=0.008)


def test_a_pit_among_missed_cartons_is_no_tote():
    ring = [carton((0.3, 0.3, 0.2), 0.305 * x, 0.305 * y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y]
    result = run(snap(ring, look_at(np.zeros(3), 1.5, 0.0, np.pi / 2)), [])
    assert result.scene == "unknown" and not result.surfaces
