"""What the node relies on in cv_bridge, message_filters and tf2_ros, and that replay does the same.

With a ROS install these run against the real libraries, and so hold the stand-ins to them.
"""

import array

import numpy as np
import pytest
import tf2_ros
from cv_bridge import CvBridge
from rclpy.time import Time
from sensor_msgs.msg import Image
from test_pairing import CASES, outcome

from boxdet_ros.core.errors import FrameError
from boxdet_ros.core.transform import about_axis, rigid
from boxdet_ros.io.outputs.messages import Messages
from boxdet_ros.io.sources.images import image_array
from boxdet_ros.io.sources.transforms import TransformTree, transform_matrix
from boxdet_ros.ros.inputs import Synchronizer
from boxdet_ros.ros.outputs import make_message

MESSAGES = Messages(make_message)


@pytest.mark.parametrize(
    ("encoding", "dtype", "shape"),
    [("rgb8", "u1", (2, 3, 3)), ("bgra8", "u1", (2, 3, 4)), ("16UC1", "<u2", (2, 3)), ("32FC1", "<f4", (2, 3))],
)
def test_pixels_pass_through_unchanged(encoding, dtype, shape):
    pixels = np.arange(np.prod(shape), dtype=dtype).reshape(shape)
    message = Image(
        height=2, width=3, encoding=encoding, step=pixels.strides[0], data=array.array("B", pixels.tobytes())
    )
    for decoded in (CvBridge().imgmsg_to_cv2(message, "passthrough"), image_array(message)):
        assert decoded.dtype == pixels.dtype and np.array_equal(decoded, pixels)


@pytest.mark.parametrize("case", CASES)
def test_the_node_pairs_as_replay_does(case):
    assert outcome(CASES[case][0], matcher=Synchronizer, messages=MESSAGES) == outcome(CASES[case][0])


@pytest.mark.parametrize("max_skew", [0.01, 0.05, 3.0])
def test_the_node_pairs_ragged_streams_as_replay_does(max_skew):
    rng = np.random.default_rng(0)
    events = [(int(rng.integers(2)), max(10 * i + int(rng.integers(-12, 12)), 0)) for i in range(600)]
    expected = outcome(events, max_skew)
    assert len(expected) > 50 and outcome(events, max_skew, Synchronizer, MESSAGES) == expected


def pose(share):
    return rigid(about_axis(2, 2 * share), (share, 0, 0))


class Tf2:
    def __init__(self):
        self.buffer = tf2_ros.Buffer()
        self.clear = self.buffer.clear

    def add(self, stamped, static):
        (self.buffer.set_transform_static if static else self.buffer.set_transform)(stamped, "test")

    def lookup(self, target, source, stamp):
        return transform_matrix(self.buffer.lookup_transform(target, source, Time(nanoseconds=stamp)).transform)


@pytest.mark.parametrize(("make", "refusal"), [(Tf2, tf2_ros.TransformException), (TransformTree, FrameError)])
def test_transforms(make, refusal):
    store, mast = make(), rigid(np.eye(3), (0, 0, 1))

    def add(matrix, stamp, parent, child, static=False, stretch=1.0):
        [stamped] = MESSAGES.tf(matrix, stamp, parent, child).transforms
        stamped.transform.rotation.w *= stretch
        store.add(stamped, static)

    add(pose(1), 200, "odom", "base")
    add(pose(0), 100, "/odom", "base")
    add(pose(0), 300, "odom", "base", stretch=1.1)  # not a rotation, so ignored
    add(mast, 7, "base", "camera", static=True)
    assert store.lookup("odom", "camera", 125) == pytest.approx(pose(0.25) @ mast)
    assert store.lookup("camera", "odom", 0) == pytest.approx(np.linalg.inv(pose(1) @ mast))
    for target, stamp in (("odom", 99), ("odom", 201), ("map", 150)):
        with pytest.raises(refusal):
            store.lookup(target, "camera", stamp)
    store.clear()
    assert store.lookup("base", "camera", 5000) == pytest.approx(mast)
    with pytest.raises(refusal):
        store.lookup("odom", "base", 150)
    add(pose(1), 400, "base", "camera")  # no longer static
    assert store.lookup("base", "camera", 400) == pytest.approx(pose(1))
