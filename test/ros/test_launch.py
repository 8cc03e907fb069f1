import shutil

import pytest

pytestmark = pytest.mark.skipif(
    not shutil.which("ros2"), reason="launch has no wheel; source a ROS 2 install to run this"
)


@pytest.mark.parametrize(
    ("robot", "frame", "poses"), [("damr", "base_link", 2), ("depalletizer", "camera_color_optical_frame", 1)]
)
def test_the_demo_launches_and_stops_cleanly(rig, robot, frame, poses):
    rig.spawn("ros2", "launch", "boxdet_ros", f"{robot}.launch.py", "bag:=demo", f"namespace:={rig.get_namespace()}")
    rig.until(lambda: len(rig.heard["boxes/pickable"]) > 3 and len(rig.heard["boxes/grasps"]) > 6)
    picks = rig.heard["boxes/pickable"][3]
    grasps = next(message for message in rig.heard["boxes/grasps"] if message.header == picks.header)
    assert picks.header.frame_id == frame and picks.detections and len(grasps.poses) == poses * len(picks.detections)
    assert rig.interrupt() == [0] and rig.log.count("finished cleanly") == 2


def test_a_bad_model_fails_the_launch(rig):
    launch = rig.spawn("ros2", "launch", "boxdet_ros", "damr.launch.py", "model:=absent.onnx")
    assert launch.wait(240) == 1 and "absent.onnx" in rig.log
