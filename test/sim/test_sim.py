import numpy as np
import pytest
from scenes import AHEAD, CAMERA, carton, snap

from boxdet_ros.core.transform import apply, invert
from boxdet_ros.datasets.labelled import read_source
from boxdet_ros.sim.layouts import LAYOUTS, make_scene
from boxdet_ros.sim.render import render
from boxdet_ros.sim.shots import pinhole, random_shot
from boxdet_ros.sim.textures import Photos
from boxdet_ros.sim.truth import is_loaded

SMALL = pinhole(160, 120)


def penetration(a, b):
    """How far two cuboids must move to part, by separating axes."""
    own = np.hstack([a.world_from_solid[:3, :3], b.world_from_solid[:3, :3]]).T
    axes = np.vstack([own, np.cross(own[:3, None], own[3:]).reshape(9, 3)])
    lengths = np.linalg.norm(axes, axis=1, keepdims=True)
    axes = (axes / np.maximum(lengths, 1e-9))[lengths[:, 0] > 1e-6]
    apart = np.abs(axes @ (a.world_from_solid[:3, 3] - b.world_from_solid[:3, 3]))
    return (np.abs(axes @ own.T) @ np.r_[a.size, b.size] / 2 - apart).min()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_seed_gives_one_picture_and_cartons_never_intersect(layout):
    first, again, other = (random_shot(layout, SMALL, "stereo", (seed,)) for seed in (1, 1, 2))
    assert np.array_equal(first.color, again.color) and np.array_equal(first.depth_mm, again.depth_mm)
    assert not np.array_equal(first.color, other.color)
    for seed in range(5):
        cartons = make_scene(layout, np.random.default_rng(seed), SMALL).cartons
        for i, a in enumerate(cartons):
            for b in cartons[:i]:
                assert penetration(a, b) < 0.003


def test_depth_and_roi_are_exact():
    box = carton((0.4, 0.3, 0.2), yaw=0.5)
    shot = snap([box], AHEAD)
    points = apply(AHEAD, CAMERA.points(render(shot.scene, CAMERA).depth))
    on_box = points[..., 2] > 1e-4
    assert (np.abs(apply(invert(box.world_from_solid), points[on_box])) - box.size / 2).max(axis=1) == pytest.approx(
        0, abs=1e-5
    )
    rows, columns = np.nonzero(on_box)
    assert shot.rois[0] == pytest.approx([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=1)


@pytest.mark.parametrize(("sensor", "low", "high"), [("stereo", 2, 6), ("tof", 1.5, 3), ("scanner", 0.1, 0.7)])
def test_sensor_noise_at_1600_mm(sensor, low, high):
    depth = snap([], sensor=sensor).depth_mm
    assert depth[depth > 0].mean() == pytest.approx(1600, abs=1.5)
    assert low < depth[depth > 0].std() < high


def test_truth_knows_loads_and_occlusion():
    lower, upper = carton((0.4, 0.4, 0.2)), carton((0.2, 0.2, 0.1), base=0.2)
    shot = snap([lower, upper])
    assert [is_loaded(solid, shot.scene) for solid in (lower, upper)] == [True, False]
    assert [seen.face_visible for seen in shot.cartons] == pytest.approx([0.71, 1], abs=0.03)


def test_photos_are_used():
    red = [np.full((80, 80, 3), (255, 0, 0), np.uint8)]
    shots = [random_shot("close", SMALL, None, (seed,), Photos(red, red, red)) for seed in range(4)]
    assert max(((shot.color[..., 0] > 60) & (shot.color[..., 1] < 5)).mean() for shot in shots) > 0.4


def test_yolo_output_reads_back(boxdet, tmp_path):
    assert boxdet("simulate", tmp_path / "set", "--format", "yolo", "--count", 3, "--size", "160x120")[0] == 0
    samples = read_source(tmp_path / "set")
    assert len(samples) == 3 and all(len(sample.xyxy) for sample in samples)
    status, _, error = boxdet("simulate", tmp_path / "set")
    assert status == 1 and "already exists" in error
