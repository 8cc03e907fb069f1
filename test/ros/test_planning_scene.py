import pytest
from moveit_msgs.msg import CollisionObject
from scenes import carton, run, snap
from vision_msgs.msg import Detection3DArray

from boxdet_ros.io.outputs.messages import Messages
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.ros.outputs import make_message


def test_boxes_are_added_once_and_removed_when_they_go(rig):
    pipeline, solids = Pipeline(), [carton((0.4, 0.3, 0.2), y=-0.3), carton((0.3, 0.2, 0.1), y=0.3)]
    both, one = (
        Messages(make_message).outputs(run(snap(solids[:n]), pipeline=pipeline))["boxes/detections"] for n in (2, 1)
    )
    rig.listen("collision_object", CollisionObject)
    rig.start("planning_scene")
    outlet, heard = rig.create_publisher(Detection3DArray, "boxes/detections", 1), rig.heard["collision_object"]
    rig.until(lambda: len({each.id for each in heard}) == 2, lambda: outlet.publish(both))
    added = next(each for each in heard if each.id == f"box_{both.detections[0].id}")
    assert added.operation == CollisionObject.ADD and added.pose.position.y == pytest.approx(-0.3, abs=0.005)
    assert list(added.primitives[0].dimensions) == pytest.approx([0.4, 0.3, 0.2], abs=0.008)
    heard.clear()
    rig.until(lambda: heard, lambda: outlet.publish(one))
    assert [(each.id, each.operation) for each in heard] == [(f"box_{both.detections[1].id}", CollisionObject.REMOVE)]
