import json
import re
import runpy
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.srv import DescribeParameters, SetParameters
from rclpy.duration import Duration
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosbags.convert import convert
from scenes import AHEAD, CAMERA, carton, snap, spoiled
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_srvs.srv import Trigger
from test_replay import custom_bag, pairs
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray
from visualization_msgs.msg import MarkerArray

from boxdet_ros.io.config import INPUTS, read_camera_preset
from boxdet_ros.io.outputs.camera_bag import write_camera_bag
from boxdet_ros.io.outputs.messages import Messages
from boxdet_ros.io.sources.streams import stamp_ns
from boxdet_ros.ros import inputs
from boxdet_ros.ros.health import Health
from boxdet_ros.ros.outputs import make_message
from boxdet_ros.sim.demo import write_demo_bag

MESSAGES = Messages(make_message)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
SIZE = (0.4, 0.3, 0.25)


def xyz(value):
    return np.array([value.x, value.y, value.z])


def realsense(rig):
    preset = read_camera_preset("realsense", rig.config / "cameras")
    return [word for name, topic in preset.items() for word in ("-r", f"{name}:={topic}")]


class Camera:
    """Publishes one still scene, with a latched CameraInfo that is stamped zero."""

    def __init__(self, rig, reliability=ReliabilityPolicy.RELIABLE, compressed=False):
        self.rig, self.compressed, self.shot = rig, compressed, snap([carton(SIZE, yaw=0.3)], AHEAD)
        topics = (
            ("color/image/compressed", "depth/image/compressedDepth") if compressed else ("color/image", "depth/image")
        )
        self.outlets = [
            rig.create_publisher(
                CompressedImage if compressed else Image, topic, QoSProfile(depth=5, reliability=reliability)
            )
            for topic in topics
        ]
        rig.create_publisher(CameraInfo, "color/camera_info", LATCHED).publish(
            MESSAGES.camera_info(CAMERA, 0, "camera")
        )

    def send(self, blind=False, shift_ns=0, skew_ns=0):
        stamp, depth = self.rig.get_clock().now().nanoseconds + shift_ns, self.shot.depth_mm * np.uint16(not blind)
        images = [MESSAGES.image(self.shot.color, stamp, "camera"), MESSAGES.image(depth, stamp + skew_ns, "camera")]
        if self.compressed:
            packed = {
                "rgb8; jpeg compressed bgr8": cv2.imencode(".jpg", self.shot.color[..., ::-1])[1],
                "16UC1; compressedDepth png": np.append(np.zeros(12, np.uint8), cv2.imencode(".png", depth)[1]),
            }
            images = [
                make_message("sensor_msgs/msg/CompressedImage", header=image.header, format=form, data=data)
                for image, (form, data) in zip(images, packed.items(), strict=True)
            ]
        for outlet, image in zip(self.outlets, images, strict=True):
            outlet.publish(image)


def test_a_replayed_bag_gives_true_poses_in_base_link(rig):
    shots = write_demo_bag(rig.folder / "bag", "floor", 20)
    extras = {"boxes/markers": MarkerArray, "boxes/overlay": Image, "boxes/detections_2d": Detection2DArray}
    for topic, kind in extras.items():
        rig.listen(topic, kind)
    rig.start("detector", "--params-file", rig.config / "damr.yaml", *realsense(rig), use_sim_time="true")
    rig.start("player", bag=rig.folder / "bag", loop="true")
    heard = rig.heard["boxes/detections"]
    rig.until(lambda: len(heard) >= 25 and all(rig.heard[topic] for topic in extras) and rig.status)

    # The base stands below the camera and faces its way.
    for message in heard:
        shot = shots[(message.header.stamp.sec % 100 * 10**9 + message.header.stamp.nanosec) // 10**8]
        pose = shot.scene.world_from_camera
        forward = pose[:2, 2] / np.linalg.norm(pose[:2, 2])
        base_from_world = np.array([[*forward, 0], [-forward[1], forward[0], 0], [0, 0, 1]])
        truth = [
            (base_from_world @ (c.solid.world_from_solid[:3, 3] - (*pose[:2, 3], 0)), c.solid.size)
            for c in shot.cartons
        ]
        assert message.header.frame_id == "base_link" and len(message.detections) >= 4
        for detection in message.detections[:2]:
            position, size = min(
                truth, key=lambda entry: np.linalg.norm(entry[0] - xyz(detection.bbox.center.position))
            )
            assert xyz(detection.bbox.center.position) == pytest.approx(position, abs=0.025)
            assert np.sort(xyz(detection.bbox.size)) == pytest.approx(np.sort(size), abs=0.025)
            assert detection.results[0].pose.covariance[0] > 0 and detection.results[0].hypothesis.class_id == "box"
    stamps = [(message.header.stamp.sec, message.header.stamp.nanosec) for message in heard]
    assert stamps != sorted(stamps), "output must resume after the bag loops"
    picks = rig.heard["boxes/pickable"][5]
    grasps = next(message for message in rig.heard["boxes/grasps"] if message.header == picks.header)
    assert picks.detections and len(grasps.poses) == 2 * len(picks.detections)
    assert rig.heard["boxes/overlay"][0].width == 640 and len(rig.heard["boxes/markers"][0].markers) > 8
    assert rig.figures["provider"].endswith("ExecutionProvider")

    box, poses = runpy.run_path(str(Path(__file__).parents[2] / "examples/first_pick.py"))["first_pick"](rig, 30)
    assert len(poses) == 2 and (xyz(poses[0].position) + xyz(poses[1].position)) / 2 == pytest.approx(
        xyz(box.bbox.center.position)
    )
    assert rig.interrupt() == [0, 0] and "Traceback" not in rig.log


def test_a_ros_1_bag_plays(rig):
    shot = snap([carton(SIZE)], AHEAD)
    write_camera_bag(rig.folder / "bag", CAMERA, [(shot.color, shot.depth_mm, AHEAD)] * 5, 10.0)
    convert([rig.folder / "bag"], rig.folder / "old.bag", "sqlite3", 8, None, "file", None, None, (), (), (), ())
    rig.start("detector", *realsense(rig), target_frame="odom")
    rig.start("player", bag=rig.folder / "old.bag", loop="true")
    rig.until(lambda: rig.heard["boxes/detections"])
    assert xyz(rig.heard["boxes/detections"][0].detections[0].bbox.center.position) == pytest.approx(
        [0, 0, 0.125], abs=0.01
    )


def test_a_bag_with_tf_under_a_namespace_plays(rig):
    shot = snap([carton(SIZE)], AHEAD)
    events = [event for stamp in (100, 200, 300) for event in (("/robot1/tf", stamp), *pairs(stamp))]
    remaps = [word for name in INPUTS[:3] for word in ("-r", f"{name}:=/cam/{name}")]
    rig.start("detector", *remaps, target_frame="odom")
    bag = custom_bag(rig.folder / "bag", shot, events, rotation=AHEAD[:3, :3])
    rig.start("player", bag=bag, loop="true")
    rig.until(lambda: rig.heard["boxes/detections"])
    assert rig.heard["boxes/detections"][0].header.frame_id == "odom"


def test_images_are_subscribed_only_once_camera_info_is_through(rig, monkeypatch):
    monkeypatch.setattr(inputs, "_HEAD_START_S", 600)
    info = rig.create_publisher(CameraInfo, "color/camera_info", LATCHED)
    rig.until(lambda: rig.count_publishers(info.topic_name))
    camera = inputs.CameraInputs(rig, 0.017, Health(0.017), lambda _: None)

    def subscribed():
        return any(each.topic_name.endswith("color/image") for each in rig.subscriptions)

    camera.follow_publishers()
    assert not subscribed()
    info.publish(MESSAGES.camera_info(CAMERA, 0, "camera"))
    rig.until(subscribed)


def test_every_silence_is_explained_and_output_resumes(rig):
    rig.create_publisher(Image, "elsewhere/image_raw", 1)
    rig.start("detector", target_frame="robot", min_score=0.3, tf_timeout=0)
    heard = rig.heard["boxes/detections"]

    def says(*words):
        return lambda: rig.status and all(word in rig.status.message for word in words)

    rig.until(says("no images on", "color/image", "elsewhere/image_raw"))
    camera = Camera(rig, ReliabilityPolicy.BEST_EFFORT, compressed=True)
    rig.until(says("do not pair", "skew is "), lambda: camera.send(skew_ns=-9 * 10**9), 30)
    rig.until(says("no_transform", "camera", "robot"), camera.send, 30)
    rig.create_publisher(TFMessage, "/tf_static", LATCHED).publish(MESSAGES.tf(AHEAD, 0, "robot", "camera"))
    rig.until(says("no_depth"), lambda: camera.send(blind=True), 30)
    assert not heard and json.loads(rig.heard["boxes/report"][-1].data)["status"] == "no_depth"
    rig.until(lambda: len(heard) >= 2, camera.send, 30)
    assert xyz(heard[-1].detections[0].bbox.center.position) == pytest.approx([0, 0, 0.125], abs=0.006)
    rig.until(says("no images on", "silent"), timeout=30)
    assert rig.status.level == b"\x03" and "elsewhere/image_raw" in rig.log


def test_capture_on_demand(rig):
    rig.start("detector", on_demand="true", capture_timeout=2)
    camera, client = Camera(rig), rig.create_client(Trigger, "boxes/capture")
    rig.until(lambda: client.service_is_ready() and rig.status and rig.status.message == "ok", camera.send)
    assert not rig.heard["boxes/report"]

    def capture(meanwhile):
        future = client.call_async(Trigger.Request())
        rig.until(future.done, meanwhile, 30)
        return future.result().success, json.loads(future.result().message)

    called = rig.get_clock().now().nanoseconds
    success, record = capture(camera.send)
    assert success, record
    assert record["stamp_ns"] > called and record["boxes"][0]["size"] == pytest.approx(SIZE, abs=0.01)

    def lagging():
        camera.send(shift_ns=-4 * 10**9)

    sent = rig.get_clock().now().nanoseconds
    rig.until(lambda: rig.get_clock().now().nanoseconds > sent + 5 * 10**9, lagging)  # until stamps are new again
    called = rig.get_clock().now().nanoseconds
    success, record = capture(lagging)
    assert success and record["stamp_ns"] > called, "frames taken before the call must not answer it"
    success, record = capture(lambda: None)
    assert not success and record["status"] == "timeout" and re.search(r"lag of [4-9]\.", record["message"])
    success, record = capture(lambda: camera.send(blind=True))
    assert not success and record["status"] == "no_depth"

    describe = rig.create_client(DescribeParameters, "box_detector/describe_parameters")
    rig.until(describe.service_is_ready)
    future = describe.call_async(DescribeParameters.Request(names=["capture_timeout"]))
    rig.until(future.done, timeout=30)
    assert "seconds" in future.result().descriptors[0].description


@pytest.mark.parametrize(
    ("parameters", "words"),
    [({"min_scor": 0.5}, "did you mean 'min_score'"), ({"model": "absent.onnx"}, "absent.onnx")],
)
def test_bad_parameters_stop_it_with_one_message(rig, parameters, words):
    assert rig.start("detector", **parameters).wait(60) == 1
    assert words in rig.log and "Traceback" not in rig.log


def test_a_damaged_carton_leaves_the_picks(rig):
    rig.start("detector", inspectors="[damage]", up="[0.0,-0.9,-0.5]")
    camera, picks = Camera(rig), rig.heard["boxes/pickable"]
    camera.shot = snap([carton((0.45, 0.6, 0.45))], AHEAD)
    rig.until(lambda: picks and picks[-1].detections, camera.send)
    first = next(report.data for report in rig.heard["boxes/report"] if '"status": "ok"' in report.data)
    assert not picks[0].detections and '"not_inspected"' in first
    track, camera.shot = picks[-1].detections[0].id, spoiled(camera.shot, "broken")
    rig.until(lambda: '"findings": [{' in rig.heard["boxes/report"][-1].data, camera.send, timeout=30)
    (box,) = json.loads(rig.heard["boxes/report"][-1].data)["boxes"]
    assert (box["id"], box["reasons"], box["pickable"]) == (track, ["broken"], False)
    picks.clear()
    rig.until(lambda: len(picks) > 2, camera.send)
    assert not picks[-1].detections and rig.heard["boxes/detections"][-1].detections[0].id == track


def test_the_doctor_listens_to_a_live_camera(rig):
    (preset := rig.folder / "camera.yaml").write_text(
        json.dumps({name: f"{rig.get_namespace()}/{name}" for name in INPUTS})
    )
    camera, doctor = Camera(rig), rig.spawn("boxdet", "doctor", "--camera", preset, "--device", "cpu")
    rig.until(lambda: doctor.poll() is not None, camera.send)
    assert doctor.returncode == 0 and "depth is registered" in rig.log and "cv_bridge works" in rig.log, rig.log


def test_late_depth_is_answered_and_swapped_frames_keep_their_ids(rig):
    rig.start("detector", up="[0.0,-0.9,-0.5]")
    camera, heard = Camera(rig), rig.heard["boxes/detections"]
    rig.until(lambda: heard, camera.send)

    def publish(channel, stamp):
        pixels = (camera.shot.color, camera.shot.depth_mm)[channel]
        camera.outlets[channel].publish(MESSAGES.image(pixels, stamp, "camera"))
        assert camera.outlets[channel].wait_for_all_acked(Duration(seconds=60))

    def answered(stamp):
        return lambda: stamp_ns(heard[-1]) == stamp

    stamps = [rig.get_clock().now().nanoseconds + 33_000_000 * i for i in range(24)]
    for stamp in stamps[:21]:
        publish(0, stamp)
    for stamp in (stamps[0], stamps[2], stamps[1], stamps[3]):
        publish(1, stamp)
        rig.until(answered(stamps[2] if stamp == stamps[1] else stamp))
    rig.until(lambda: rig.figures.get("dropped_as_late") == "1")
    assert stamps[1] not in map(stamp_ns, heard) and len({message.detections[0].id for message in heard}) == 1


def test_tf_under_the_nodes_namespace_comes_before_the_roots(rig):
    rig.start("detector", target_frame="own_base")
    camera, heard = Camera(rig), rig.heard["boxes/detections"]
    rig.create_publisher(TFMessage, "tf_static", LATCHED).publish(MESSAGES.tf(AHEAD, 0, "own_base", "camera"))
    rig.until(lambda: heard, camera.send)
    other = rig.create_publisher(TFMessage, "/tf_static", LATCHED)
    other.publish(MESSAGES.tf(np.eye(4), 0, "own_base", "camera"))
    rig.until(other.get_subscription_count)
    count = len(heard)
    rig.until(lambda: len(heard) > count + 4, camera.send)
    assert xyz(heard[-1].detections[0].bbox.center.position) == pytest.approx([0, 0, 0.125], abs=0.006)


FAULTY = """
import pathlib, threading
from boxdet_ros.ros import node
def publish(self, result, frame, settings, real=node.Outputs.publish):
    if pathlib.Path("hang").exists():
        threading.Event().wait()
    if pathlib.Path("fail").exists() and frame is not None:
        raise ValueError("cannot publish")
    real(self, result, frame, settings)
def figures(self, real=node.Health.figures):
    if pathlib.Path("trip").exists():
        pathlib.Path("trip").unlink()
        raise KeyError("in a callback")
    return real(self)
node.Outputs.publish, node.Health.figures = publish, figures
node.main()
"""


def test_it_outlives_its_own_errors_and_reports_a_hang(rig):
    for name in ("fail", "trip"):
        (rig.folder / name).touch()
    rig.spawn(sys.executable, "-c", FAULTY, "--ros-args", "-r", f"__ns:={rig.get_namespace()}")
    camera = Camera(rig)
    rig.until(lambda: rig.heard["boxes/report"] and rig.status and "cannot publish" in rig.status.message, camera.send)
    assert json.loads(rig.heard["boxes/report"][-1].data)["status"] == "internal_error" and "in a callback" in rig.log
    (rig.folder / "fail").unlink()
    rig.until(lambda: rig.heard["boxes/detections"] and rig.status.message == "ok", camera.send)
    (rig.folder / "hang").touch()
    rig.until(lambda: "stuck" in rig.status.message, camera.send)
    assert rig.status.level == b"\x02" and rig.interrupt() == [0]


def test_rviz_starts_in_the_cameras_frame(rig, monkeypatch):
    (index := rig.folder / "share/ament_index/resource_index/packages").mkdir(parents=True)
    (index / "rviz2").touch()
    (rviz := rig.folder / "lib/rviz2/rviz2").parent.mkdir(parents=True)
    rviz.write_text('#!/bin/sh\necho "rviz2 $*"\nexec sleep 600\n')
    rviz.chmod(0o755)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(rig.folder), prepend=":")
    rig.start("detector")
    rig.start("viewer")
    rig.until(lambda: "rviz2 -f camera --ros-args" in rig.log, Camera(rig).send)
    assert rig.figures["output_frame"] == "camera"


def test_the_rig_hears_only_its_own_detector(rig):
    outlet = rig.create_publisher(DiagnosticArray, "/diagnostics", 1)
    report = DiagnosticArray(status=[DiagnosticStatus(name="elsewhere/box_detector", message="ok")])
    rig.until(lambda: report in rig.heard["/diagnostics"], lambda: outlet.publish(report))
    assert rig.status is None


def test_settings_change_while_it_runs(rig):
    rig.listen("/tf", TFMessage)
    rig.listen("boxes/markers", MarkerArray)
    rig.start("detector", up="[0.0,-0.9,-0.5]")
    camera, capture = Camera(rig), rig.create_client(Trigger, "boxes/capture")
    setter = rig.create_client(SetParameters, "box_detector/set_parameters")
    rig.until(
        lambda: rig.heard["boxes/detections"] and setter.service_is_ready() and capture.service_is_ready(), camera.send
    )

    def call(client, request):
        rig.until((future := client.call_async(request)).done, camera.send, 120)
        return future.result()

    def change(**values):
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        return [result.reason for result in call(setter, SetParameters.Request(parameters=parameters)).results]

    def box():
        return json.loads(call(capture, Trigger.Request()).message)["boxes"][0]

    first = box()
    assert first["pickable"] and change(cup_diameter=1, max_skew=0.03) == ["", ""]
    assert (box()["id"], box()["reasons"]) == (first["id"], ["no_flat_patch"])
    refusals = change(
        cup_diameter=40.0, catalogue="absent.yaml", station="absent.npz", model="rew-yolo", skus_only=True
    )
    for refusal, words in zip(
        refusals, ("0.005 to 1", "absent.yaml", "absent.npz", "read-only", "no catalogue"), strict=True
    ):
        assert words in refusal
    assert box()["reasons"] == ["no_flat_patch"]
    assert not any(
        change(cup_diameter=0.04, workspaces=[-1, -1, 0, 1, 1, 3, 2, 2, 2, 3, 3, 3], workspace_names=["a", "b"])
    )
    assert box()["pickable"] and change(active_workspace="b") == [""] and box()["reasons"] == ["outside_workspace"]

    assert not any(change(active_workspace="a", broadcast_tf=True))
    prefix = rig.get_namespace().lstrip("/")

    def links():
        return {link.child_frame_id: link for message in rig.heard["/tf"] for link in message.transforms}

    rig.until(lambda: f"{prefix}/next_pick" in links(), camera.send)
    place = xyz(links()[f"{prefix}/next_grasp"].transform.translation)
    assert place == pytest.approx(first["grasps"][0]["position"], abs=0.003)
    drawn, groups = rig.heard["boxes/markers"], {"boxes", "workspace", "tool", "unknown"}
    rig.until(lambda: groups <= {marker.ns for marker in drawn[-1].markers}, camera.send, 30)


def test_setup_looks_through_a_live_camera(rig):
    (preset := rig.folder / "camera.yaml").write_text(
        json.dumps({name: f"{rig.get_namespace()}/{name}" for name in INPUTS})
    )
    camera = Camera(rig)
    camera.shot = snap([], AHEAD)
    setup = rig.spawn("boxdet", "setup", "--camera", preset, "--out", "cell")
    rig.until(lambda: setup.poll() is not None, camera.send)
    assert setup.returncode == 0 and "The support is a floor" in rig.log, rig.log
    rig.processes.remove(setup)
    rig.start("detector", "--params-file", rig.folder / "cell/params.yaml")
    rig.until(lambda: any('"scene": "empty"' in report.data for report in rig.heard["boxes/report"]), camera.send)
