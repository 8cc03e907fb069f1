"""The node reads `--params-file` as `--config` does."""

import pytest
from parameter_files import LOSING, A, B, section
from rcl_interfaces.srv import GetParameters


@pytest.mark.parametrize("fault", LOSING)
def test_a_file_that_would_lose_an_exclusion_stops_the_node(rig, fault):
    text, words = LOSING[fault]
    (rig.folder / "p.yaml").write_text(text)
    assert rig.start("detector", "--params-file", "p.yaml").wait(60) == 1
    assert (words in rig.log or "Couldn't parse params file" in rig.log) and "Traceback" not in rig.log


def test_its_own_section_is_obeyed_and_a_single_parameter_comes_first(rig):
    text = section("box_detector", exclusions=A, threads=3) + section("/other/box_detector", exclusions=B)
    (rig.folder / "p.yaml").write_text(text)
    rig.start("detector", "--params-file", "p.yaml", threads=1)
    client = rig.create_client(GetParameters, "box_detector/get_parameters")
    rig.until(lambda: rig.status and client.service_is_ready())
    answer = client.call_async(GetParameters.Request(names=["exclusions", "threads"]))
    rig.until(answer.done)
    exclusions, threads = answer.result().values
    assert (list(exclusions.double_array_value), threads.integer_value) == (A, 1)
