import dataclasses
import itertools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from boxdet_ros.core.box import Box
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.pixels import quantile
from boxdet_ros.core.settings import REMOVED, Settings
from boxdet_ros.core.solids import as_solids, touching
from boxdet_ros.core.transform import apply, invert, quaternion, rigid


def random_box(rng):
    rotation = Rotation.from_quat(rng.normal(size=4)).as_matrix()
    sources = ["measured", "support", "assumed"]
    return Box(
        "box",
        1.0,
        [],
        rng.normal(0, 0.2, 3),
        rotation,
        rng.uniform(0.1, 0.5, 3),
        sources,
        rng.uniform(0.001, 0.01, (3, 2)),
        np.eye(3),
        int(rng.integers(6)),
        0.005,
    )


def test_quaternion_agrees_with_scipy():
    rotations = [*Rotation.from_quat(np.random.default_rng(0).normal(size=(200, 4))), *Rotation.create_group("O")]
    for rotation in rotations:
        assert abs(np.dot(quaternion(rotation.as_matrix()), rotation.as_quat())) == pytest.approx(1)


def test_invert_undoes_a_transform():
    rng = np.random.default_rng(1)
    transform, points = rigid(random_box(rng).rotation, rng.normal(size=3)), rng.normal(size=(5, 3))
    assert apply(invert(transform), apply(transform, points)) == pytest.approx(points)


@pytest.mark.parametrize(
    ("first", "third"), [p for p in itertools.product(range(6), repeat=2) if p[0] // 2 != p[1] // 2]
)
def test_renaming_axes_keeps_the_solid(first, third):
    box = random_box(np.random.default_rng(first * 6 + third))
    before = (
        np.sort(box.corners, axis=0),
        box.face_centre(box.main_face),
        box.covariance,
        box.normal(first),
        box.normal(third),
    )
    sigma, sources = box.face_sigma.ravel()[box.main_face], dict(zip(box.size_source, box.size, strict=True))
    box.reorient(first, third)
    after = np.sort(box.corners, axis=0), box.face_centre(box.main_face), box.covariance, box.normal(1), box.normal(5)
    assert all(np.allclose(a, b) for a, b in zip(before, after, strict=True))
    assert np.linalg.det(box.rotation) == pytest.approx(1)
    assert (box.face_sigma.ravel()[box.main_face], dict(zip(box.size_source, box.size, strict=True))) == (
        sigma,
        sources,
    )


@pytest.mark.parametrize("main_face", [0, 5])
def test_resize_moves_the_uncertain_face(main_face):
    box = random_box(np.random.default_rng(2))
    box.face_sigma[2], box.main_face = (0.2, 0.0001), main_face
    top = box.face_centre(5)
    box.resize(2, 0.9, 0.004, "catalogue")
    assert box.face_centre(5) == pytest.approx(top, abs=1e-6)
    assert (box.size[2], box.face_sigma[2, 0], box.size_source[2]) == (0.9, 0.004, "catalogue")


def test_touching_agrees_with_sampled_points():
    rng = np.random.default_rng(3)
    for _ in range(100):
        a, b = random_box(rng), random_box(rng)
        points = (rng.uniform(-0.5, 0.5, (20000, 3)) * a.size) @ a.rotation.T + a.position
        depth = (b.size / 2 - np.abs((points - b.position) @ b.rotation)).min(axis=1).max()
        if not -0.04 < depth < 0:
            assert bool(touching(as_solids([a]), as_solids([b]), 0.0)) == (depth >= 0)


def test_a_quantile_agrees_with_sorting():
    rng = np.random.default_rng(4)
    for count in range(1, 60):
        values = rng.integers(0, 12, count).astype(float)
        share = rng.random()
        assert quantile(values.copy(), count, share) == np.sort(values)[int(count * share)]


def test_settings_take_integers_for_floats_and_text_for_numbers():
    settings = Settings.from_mapping({"min_score": 1, "up": [0, 0, -1], "max_skew": "1e-2", "threads": 2.0})
    assert (settings.min_score, settings.up, settings.max_skew, settings.threads) == (1.0, (0.0, 0.0, -1.0), 0.01, 2)
    assert isinstance(settings.min_score, float) and isinstance(settings.threads, int)


def test_settings_are_a_dataclass_that_checks_each_copy():
    far = (120, 40, 0, 122, 41, 2)  # as in a map frame
    settings = dataclasses.replace(Settings(up=np.float32([0, 0, -1]), threads=np.int64(2)), exclusions=far)
    assert (settings.up, settings.threads, settings.exclusions) == ((0, 0, -1), 2, far)
    assert Settings.from_mapping(dataclasses.asdict(settings)) == settings
    with pytest.raises(BoxdetError, match="min_score"):
        dataclasses.replace(settings, min_score=2)


def test_a_removed_setting_gives_the_step_to_take(monkeypatch):
    monkeypatch.setitem(REMOVED, "old_score", "use `min_score`")
    with pytest.raises(BoxdetError, match="'old_score' no longer exists: use `min_score`"):
        Settings.from_mapping({"old_score": 0.5})


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"min_scor": 0.5}, "did you mean 'min_score'"),
        ({"min_score": 50}, "min_score: expected a number from 0.001 to 1"),
        ({"min_score": float("nan")}, "expected a number"),
        ({"threads": 1.5}, "whole number"),
        ({"gripper": "claw"}, "suction or dual_arm"),
        ({"up": [0, 1]}, "3 numbers"),
        ({"workspace": [0, 0, 0, 1, -1, 1]}, "minimum must be below"),
        ({"exclusions": [1] * 7}, "a multiple of 6"),
        ({"exclusions": [300, -200, 0, 800, 200, 500]}, "not millimetres"),
        ({"workspace": [300, -800, 0, 1500, 800, 1600]}, "not millimetres"),
        ({"edge_limits": [20, 40]}, "from 0 to 10"),
        ({"grip_height": [40, 1400]}, "from -15 to 15"),
        ({"exclusions": None}, "a multiple of 6"),
        ({"up": "001"}, "3 numbers"),
        ({"up": [0, 0, True]}, "expected a number"),
        ({"on_demand": "yes"}, "true or false"),
        ({"target_frame": 3}, "text"),
    ],
)
def test_bad_settings_name_the_cause(values, words):
    with pytest.raises(BoxdetError, match=words):
        Settings.from_mapping(values)
