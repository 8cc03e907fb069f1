from pathlib import Path

import pytest

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.ros.launch_plan import ARGUMENTS, plan_launch


def plan(robot="damr", **given):
    args = {name: default for name, (default, _) in ARGUMENTS.items()} | given
    return {each.executable: each for each in plan_launch(args, Path(__file__).parents[2] / "config", robot, "floor")}


@pytest.mark.parametrize(
    ("argument", "in_file", "expected"),
    [("", False, False), ("True", False, True), ("", True, True), ("0", True, False)],
)
def test_use_sim_time_reaches_every_node(tmp_path, argument, in_file, expected):
    (tmp_path / "p.yaml").write_text(f"/**:\n  ros__parameters:\n    use_sim_time: {in_file}\n")
    processes = plan(use_sim_time=argument, params_file=str(tmp_path / "p.yaml"), rviz="true")
    assert [process.parameters["use_sim_time"] for process in processes.values()] == [expected] * 2


def test_a_bag_is_on_simulated_time_and_a_misspelt_flag_is_refused():
    assert plan(bag="demo")["detector"].parameters["use_sim_time"]
    with pytest.raises(BoxdetError, match="use_sim_time: expected true or false"):
        plan(use_sim_time="ture")


def test_rviz_is_fixed_to_the_output_frame():
    assert plan(rviz="true")["rviz2"].arguments[-2:] == ("-f", "base_link")
    assert plan("depalletizer", rviz="true", target_frame="cell")["rviz2"].arguments[-2:] == ("-f", "cell")
    assert list(plan(rviz="true", target_frame="none")) == ["detector", "viewer"]
