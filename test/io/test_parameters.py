import re

import pytest
from parameter_files import LOSING, A, B, section

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.settings import Settings
from boxdet_ros.io.parameters import own_parameters, read_parameters

PAIR = section("/**", threads=2) + section("/left/box_detector", exclusions=A) + section("/right/**", exclusions=B)


@pytest.fixture
def read(tmp_path):
    def settings(text, node=""):
        (tmp_path / "p.yaml").write_text(text)
        return Settings.from_mapping(own_parameters(read_parameters(tmp_path / "p.yaml", node)))

    return settings


@pytest.mark.parametrize("node", ["", "/box_detector", "/robot/box_detector"])
@pytest.mark.parametrize("fault", LOSING)
def test_a_file_that_would_lose_an_exclusion_is_refused(read, fault, node):
    text, words = LOSING[fault]
    with pytest.raises(BoxdetError, match=re.escape(words)):
        read(text, node)


@pytest.mark.parametrize(
    ("text", "node"),
    [
        (f"exclusions: {A}", ""),
        (section("renamed", exclusions=A), ""),
        (section("/**", threads=1) + section("/robot/box_detector", exclusions=A), ""),
        (section("/**/box_detector", exclusions=A) + section("/*/box_detector", threads=1), ""),
        (f"robot:\n  box_detector:\n    ros__parameters:\n      exclusions: {A}", "/robot/box_detector"),
        (section("box_detector", exclusions=A), "/robot/box_detector"),
        (section("box_detector", exclusions=B) + section("/robot/box_detector", exclusions=A), "/robot/box_detector"),
        (section("left", exclusions=A) + section("right", exclusions=B), "/left"),
        (section("/**", exclusions=A) + section("scan", target_frame="map", angle_min=-1, use_sim_time=True), ""),
        (section("/**", exclusions=A, qos_overrides={"/tf": {"subscription": {"depth": 5}}}), "/box_detector"),
        (section("/**", exclusions=f"!!python/tuple {A}"), "/box_detector"),
    ],
    ids=range(11),
)
def test_the_detectors_own_exclusion_is_obeyed(read, text, node):
    settings = read(text, node)
    assert list(settings.exclusions) == A and settings.target_frame == ""


def test_two_detectors_in_one_file_each_get_their_own(read):
    assert read(PAIR, "/left/box_detector") == Settings(threads=2, exclusions=A)
    assert read(PAIR, "/right/box_detector") == Settings(threads=2, exclusions=B)
    with pytest.raises(BoxdetError, match="several detectors"):
        read(PAIR)


def test_another_nodes_file_sets_nothing(read):
    assert read(section("arm", speed=1), "/box_detector") == Settings()
