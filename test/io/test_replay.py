import json
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from rosbags.convert import convert
from scenes import AHEAD, CAMERA, carton, records, snap

from boxdet_ros.core.errors import BoxdetError, FrameError
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.transform import about_axis, rigid
from boxdet_ros.io.files import write_image
from boxdet_ros.io.outputs.camera_bag import write_camera_bag
from boxdet_ros.io.outputs.messages import Messages
from boxdet_ros.io.sources.replay import read_bag
from boxdet_ros.io.sources.rosbag import BagWriter, make_message, open_bag, typestore
from boxdet_ros.io.sources.transforms import TransformTree
from boxdet_ros.sim.shots import pinhole

MESSAGES, MS = Messages(make_message), 10**6
SIZE = (0.4, 0.3, 0.25)


@pytest.fixture(scope="module")
def shot():
    return snap([carton(SIZE, yaw=0.4)], AHEAD)


@pytest.fixture
def bag(shot, tmp_path):
    write_camera_bag(tmp_path / "bag", CAMERA, [(shot.color, shot.depth_mm, AHEAD)] * 3, 30.0)
    return tmp_path / "bag"


def custom_bag(path, shot, events, depth_frame="camera", start_ms=0, rotation=None):
    """Events are (topic, stamp in ms), recorded in the order given."""
    turn = np.eye(3) if rotation is None else rotation
    with closing(BagWriter(path)) as writer:
        for time, (topic, stamp) in enumerate([("/cam/color/camera_info", 0), *events]):
            if topic.endswith("info"):
                message = MESSAGES.camera_info(CAMERA, stamp * MS, "camera")
            elif topic.endswith(("/tf", "/tf_static")):
                message = MESSAGES.tf(rigid(turn, (stamp, len(topic), 0)), stamp * MS, "odom", "camera")
            else:
                message = MESSAGES.image(
                    *(
                        (shot.depth_mm, stamp * MS, depth_frame)
                        if "depth" in topic
                        else (shot.color, stamp * MS, "camera")
                    )
                )
            writer.write(topic, (start_ms + time * 10) * MS, message)
    return path


def pairs(*stamps):
    return [(f"/cam/{kind}/image", stamp) for stamp in stamps for kind in ("color", "depth")]


def test_detection3d_has_the_upstream_type_hash():
    digest = typestore().hash_rihs01("vision_msgs/msg/Detection3DArray")
    assert digest == "RIHS01_793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018"


def test_a_bag_to_json_pictures_and_a_bag(boxdet, bag, tmp_path):
    (tmp_path / "p.yaml").write_text("/**:\n  ros__parameters:\n    target_frame: odom\n    fixed_frame: odom\n")
    arguments = (
        "detect",
        bag,
        "--config",
        tmp_path / "p.yaml",
        "--json",
        tmp_path / "r.jsonl",
        "--out",
        tmp_path / "pictures",
        "--bag",
        tmp_path / "result",
    )
    assert boxdet(*arguments)[0] == 0
    found = records(tmp_path / "r.jsonl")
    assert [(r["version"], r["status"], r["frame_id"], [box["id"] for box in r["boxes"]]) for r in found] == [
        (1, "ok", "odom", ["1"])
    ] * 3
    assert found[0]["boxes"][0]["position"] == pytest.approx([0, 0, 0.125], abs=0.005)
    assert sorted(path.suffix for path in (tmp_path / "pictures").iterdir()) == [".html", ".jpg", ".jpg", ".jpg"]
    with open_bag(tmp_path / "result") as reader:
        connection, stamp, data = next(reader.messages(reader.topics["/boxes/detections"].connections))
        [detection] = reader.deserialize(data, connection.msgtype).detections
    assert stamp == found[0]["stamp_ns"] and detection.results[0].pose.covariance[0] > 0
    assert (detection.bbox.size.x, detection.bbox.size.y, detection.bbox.size.z) == pytest.approx(SIZE, abs=0.008)
    status, _, error = boxdet(*arguments)
    assert status == 1 and "already exists" in error and records(tmp_path / "r.jsonl") == found


@pytest.mark.parametrize("container", ["ros1", "sqlite3", "no metadata", "zstd file", "zstd message"])
def test_containers_give_the_same_frames(bag, tmp_path, container):
    expected, other = (
        list(read_bag(bag, Settings(fixed_frame="odom"))),
        tmp_path / ("old.bag" if container == "ros1" else "other"),
    )
    compression, mode = container.split() if "zstd" in container else (None, "file")
    convert([bag], other, "sqlite3", 8, compression, mode, None, None, (), (), (), ())
    if container == "no metadata":
        (other / "metadata.yaml").unlink()
    for ours, theirs in zip(expected, read_bag(other, Settings(fixed_frame="odom")), strict=True):
        assert ours.header == theirs.header and np.array_equal(ours.depth, theirs.depth)
        assert np.allclose(ours.fixed_from_camera, theirs.fixed_from_camera)


def test_nearest_stamps_pair_and_a_loop_resumes(shot, tmp_path):
    events = [
        ("/cam/depth/image", 1000),
        ("/cam/depth/image", 1033),
        ("/cam/color/image", 1030),
        ("/cam/color/image", 1700),
        *pairs(5, 38),
    ]
    frames = read_bag(custom_bag(tmp_path / "bag", shot, events), Settings())
    assert [frame.header.stamp_ns // MS for frame in frames] == [1030, 5, 38]


def test_a_loop_loses_no_frame_and_takes_no_transform_from_before_it(shot, tmp_path):
    def lap(*stamps):
        return [event for stamp in stamps for event in (("/tf", stamp), *pairs(stamp))]

    events = [*lap(100, 200, 300, 5000), *lap(100, 200), *pairs(300)]
    *frames, last = read_bag(custom_bag(tmp_path / "bag", shot, events), Settings(target_frame="odom"))
    assert [frame.target_from_camera[0, 3] for frame in frames] == [100, 200, 300, 5000, 100, 200]
    assert last.status == "no_transform"


def test_swapped_frames_keep_their_ids(boxdet, shot, tmp_path):
    bag = custom_bag(tmp_path / "bag", shot, pairs(0, 66, 33, 99))
    assert boxdet("detect", bag, "--json", tmp_path / "r.jsonl")[0] == 0
    found = [(record["stamp_ns"] // MS, record["boxes"][0]["id"]) for record in records(tmp_path / "r.jsonl")]
    assert found == [(0, "1"), (66, "1"), (99, "1")]


def test_split_files_are_read_in_order(shot, tmp_path):
    (tmp_path / "split").mkdir()
    for number in (2, 10):
        part = custom_bag(tmp_path / f"part{number}", shot, pairs(100 * number), start_ms=100 * number)
        next(part.glob("*.mcap")).rename(tmp_path / f"split/bag_{number}.mcap")
    assert [frame.header.stamp_ns // MS for frame in read_bag(tmp_path / "split", Settings())] == [200, 1000]


def test_pairing_stops_while_the_skew_is_too_large(shot, tmp_path):
    skews = [0, 10, 100, 700, 100, 10, 0]
    events = [
        event
        for i, skew in enumerate(skews)
        for event in (("/cam/color/image", 1000 * i), ("/cam/depth/image", 1000 * i + skew))
    ]
    frames = read_bag(custom_bag(tmp_path / "bag", shot, events), Settings())
    assert [frame.header.stamp_ns // MS for frame in frames] == [0, 1000, 5000, 6000]


def test_each_frame_is_checked_as_sizes_change(boxdet, shot, tmp_path):
    small = snap([carton(SIZE, yaw=0.4)], AHEAD, camera=pinhole(424, 240))
    steps = [
        (shot, shot, shot.depth_mm),
        (shot, shot, small.depth_mm),  # another shape
        (shot, shot, shot.depth_mm[::2, ::2]),
        (shot, small, small.depth_mm),  # the camera is back at another size, ahead of its CameraInfo
        (small, small, small.depth_mm),
    ]
    with closing(BagWriter(tmp_path / "bag")) as writer:
        for i, (calibrated, seen, depth) in enumerate(steps):
            writer.write("/cam/color/camera_info", 3 * i, MESSAGES.camera_info(calibrated.camera, 0, "camera"))
            writer.write("/cam/color/image", 3 * i + 1, MESSAGES.image(seen.color, 66 * i * MS, "camera"))
            writer.write("/cam/depth/image", 3 * i + 2, MESSAGES.image(depth, 66 * i * MS, "camera"))
    assert boxdet("detect", tmp_path / "bag", "--json", tmp_path / "r.jsonl")[0] == 0
    found = records(tmp_path / "r.jsonl")
    assert [record["status"] for record in found] == ["ok", "unregistered_depth", "ok", "bad_calibration", "ok"]
    assert "640x480" in found[3]["message"] and "424x240" in found[3]["message"] and not found[3]["boxes"]
    assert np.array([record["boxes"][0]["size"] for record in found[::2]]) == pytest.approx(
        np.tile(SIZE, (3, 1)), abs=0.015
    )


def test_late_tf_is_waited_for_and_missing_tf_names_both_frames(shot, tmp_path):
    path = custom_bag(tmp_path / "bag", shot, [("/tf", 0), *pairs(10), ("/tf", 40), *pairs(900)])
    first, second = read_bag(path, Settings(target_frame="odom"))
    assert isinstance(first, Frame) and first.target_from_camera[0, 3] == pytest.approx(10)
    assert second.status == "no_transform" and "from camera to odom" in second.message


@pytest.mark.parametrize(
    ("topics", "taken"),
    [
        (["/robot1/tf"], "/robot1/tf"),
        (["/robot1/tf_static"], "/robot1/tf_static"),
        (["/robot1/tf", "/cam/tf", "/tf"], "/cam/tf"),
        (["/tf", "/cam/tf"], "/cam/tf"),
        (["/tf", "/robot1/tf"], "/tf"),
        (["/robot1/tf", "/robot2/tf"], None),
        (["/robot1/tf", "/robot1/color/image"], None),
    ],
)
def test_tf_under_a_namespace_is_found_and_another_robots_is_not_taken(shot, tmp_path, topics, taken):
    path = custom_bag(tmp_path / "bag", shot, [*((topic, 10) for topic in topics), *pairs(10)])
    [outcome] = read_bag(path, Settings(target_frame="odom"), "/cam/color/image")
    assert outcome.target_from_camera[1, 3] == len(taken) if taken else outcome.status == "no_transform"


def test_bags_that_cannot_be_used_say_why(shot, tmp_path):
    two = custom_bag(tmp_path / "two", shot, [*pairs(1), ("/rear/color/image", 1), ("/rear/depth/image", 1)])
    with pytest.raises(BoxdetError, match=r"--color-topic.*/rear/color/image"):
        next(read_bag(two, Settings()))
    assert isinstance(next(read_bag(two, Settings(), "cam/color/image")), Frame)
    with pytest.raises(BoxdetError, match=r"at least 0\.700 s apart"):
        next(
            read_bag(
                custom_bag(tmp_path / "skew", shot, [("/cam/color/image", 0), ("/cam/depth/image", 700)]), Settings()
            )
        )
    assert (
        "align_depth.enable"
        in next(read_bag(custom_bag(tmp_path / "raw", shot, pairs(1), "infrared"), Settings())).message
    )


def test_the_transform_tree_interpolates_across_branches():
    tree = TransformTree()
    for stamp, angle in ((0, 0.0), (100, 0.2)):
        tree.add(MESSAGES.tf(rigid(about_axis(2, angle), (angle, 0, 0)), stamp, "odom", "base").transforms[0], False)
    tree.add(MESSAGES.tf(rigid(np.eye(3), (0, 0, 1)), 0, "/odom", "mast").transforms[0], True)
    assert tree.lookup("mast", "base", 50) == pytest.approx(rigid(about_axis(2, 0.1), (0.1, 0, -1)))
    with pytest.raises(FrameError, match="not known at"):
        tree.lookup("mast", "base", 101)


def test_a_frame_folder_with_rois_and_a_broken_frame(boxdet, tmp_path):
    folder = tmp_path / "frames"
    assert boxdet("simulate", folder, "--layout", "pallet", "--count", 3, "--sensor", "tof")[0] == 0
    (folder / "001_depth.png").write_bytes(b"")
    status, _, error = boxdet("detect", folder, "--rois", folder / "rois.json", "--json", tmp_path / "r.jsonl")
    found, truth = records(tmp_path / "r.jsonl"), json.loads((folder / "truth.json").read_text())["002"]
    assert status == 0 and "001_depth.png" in error and [r["status"] for r in found] == ["ok", "bad_image", "ok"]
    assert min(np.linalg.norm(np.subtract(t["position"], found[2]["boxes"][0]["position"])[:2]) for t in truth) < 0.02


def test_photos_give_2d_detections(boxdet, shot, tmp_path):
    write_image(tmp_path / "my photo.JPG", shot.color)
    assert boxdet("detect", tmp_path / "my photo.JPG", "--json", tmp_path / "r.jsonl")[0] == 0
    [record] = records(tmp_path / "r.jsonl")
    assert record["frame"] == "my photo" and not record["boxes"]
    assert record["detections"][0]["roi"] == pytest.approx(shot.rois[0], abs=20)


@pytest.mark.parametrize(("suffix", "unit"), [(".ply", 1000), (".pcd", 1)])
def test_an_organized_cloud_and_the_3d_view(boxdet, shot, tmp_path, suffix, unit):
    import open3d

    points = (
        CAMERA.points(np.where(shot.depth_mm, shot.depth_mm / 1000, np.nan if unit == 1 else 0)).reshape(-1, 3) * unit
    )
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
    cloud.colors = open3d.utility.Vector3dVector(shot.color.reshape(-1, 3) / 255)
    open3d.io.write_point_cloud(str(scan := tmp_path / f"scan{suffix}"), cloud)
    assert boxdet("detect", scan, "--json", tmp_path / "r.jsonl")[0] == 0
    assert records(tmp_path / "r.jsonl")[0]["boxes"][0]["size"] == pytest.approx(SIZE, abs=0.008)
    assert boxdet("view", scan, "--ply", tmp_path / "view.ply")[0] == 0
    assert len(open3d.io.read_point_cloud(str(tmp_path / "view.ply")).points) > np.count_nonzero(shot.depth_mm)
    open3d.io.write_point_cloud(str(scan), cloud.random_down_sample(0.37))
    assert "not an organized cloud" in boxdet("detect", scan)[2]


def test_bad_input_gives_one_message_and_no_output(boxdet, bag, tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "cut.mcap").write_bytes(next(bag.glob("*.mcap")).read_bytes()[:5000])
    for arguments in (
        (tmp_path / "absent",),
        (tmp_path / "notes.txt",),
        (tmp_path / "cut.mcap",),
        (bag, "--min-score", 40),
        (bag, "--model", "x"),
    ):
        status, _, error = boxdet("detect", *arguments, "--json", tmp_path / "r.jsonl")
        assert status == 1 and error.count("\n") == 1 and not (tmp_path / "r.jsonl").exists()


def test_pictures_never_replace_the_input(boxdet, shot, tmp_path):
    write_image(tmp_path / "a.jpg", shot.color)
    status, _, error = boxdet("detect", tmp_path, "--out", tmp_path, "--overwrite")
    assert status == 1 and "holds the input" in error


def test_the_demo_prints_picks_without_torch(tmp_path):
    script = (
        "import sys; from boxdet_ros.cli.main import main; sys.exit(main(['demo', '--out', 'd']) or 'torch' "
        "in sys.modules)"
    )
    output = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True, text=True
    ).stdout
    assert "yes" in output and len(records(tmp_path / "d/boxes.jsonl")[-1]["boxes"]) >= 4
