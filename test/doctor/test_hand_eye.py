import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from boxdet_ros.sim.arms import write_hand_eye_bag
from boxdet_ros.sim.shots import pinhole

CAMERA = pinhole(848, 480, 0.72)


@pytest.mark.parametrize("carried", [True, False])
def test_the_transform_is_within_3_mm_and_a_third_of_a_degree(boxdet, tmp_path, carried):
    truth = write_hand_eye_bag(tmp_path / "bag", CAMERA, carried, 24, np.random.default_rng(0))
    status, text, error = boxdet("setup", "--hand-eye", tmp_path / "bag", "--out", tmp_path / "out")
    assert status == 0 and "residual" in text, error
    words = (tmp_path / "out/hand_eye.sh").read_text().split()[4:]
    assert words[:4] == ["--frame-id", "tool0" if carried else "base_link", "--child-frame-id", "camera_link"]
    numbers = np.array(words[5::2], float)
    assert np.linalg.norm(numbers[:3] - truth[:3, 3]) < 0.003
    assert np.degrees((Rotation.from_quat(numbers[3:]).inv() * Rotation.from_matrix(truth[:3, :3])).magnitude()) < 0.3


def test_motion_that_cannot_determine_it_is_refused(boxdet, tmp_path):
    write_hand_eye_bag(tmp_path / "flat", CAMERA, True, 8, np.random.default_rng(0), tilt=0)
    write_hand_eye_bag(tmp_path / "short", CAMERA, True, 3, np.random.default_rng(0))
    for bag, more, words in (
        ("flat", (), "one axis"),
        ("short", (), "6 are the least"),
        ("short", ("--hand-frame", "hand"), "tool0"),
    ):
        status, text, error = boxdet("setup", "--hand-eye", tmp_path / bag, *more)
        assert status == 1 and words in error and not text
