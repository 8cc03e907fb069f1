"""Frame folders and folders of scans as INPUT, and that no output replaces what they hold."""

import json
import os
import re
import shutil
import sys

import numpy as np
import pytest
from scenes import carton, snap

from boxdet_ros.detection.session import MODELS
from boxdet_ros.io.files import write_image
from boxdet_ros.io.sources.clouds import read_clouds
from boxdet_ros.io.sources.folders import read_folder
from boxdet_ros.sim.shots import pinhole

CAMERA = pinhole(320, 240)
PLAIN = {name: getattr(CAMERA, name) for name in ("width", "height", "fx", "fy", "cx", "cy")}


@pytest.fixture(scope="module")
def shot():
    return snap([carton((0.5, 0.4, 0.3))], camera=CAMERA)


@pytest.fixture
def folder(shot, tmp_path):
    (folder := tmp_path / "frames").mkdir()
    write_image(folder / "a_color.jpg", shot.color)
    write_image(folder / "a_depth.png", shot.depth_mm)
    (folder / "camera.json").write_text(json.dumps(PLAIN))
    return folder


@pytest.mark.parametrize(("in_file", "setting"), [(0.00025, 0), (0, 0.00025), (0.001, 0.00025)])
def test_depth_scale_comes_from_the_setting_or_else_the_camera_file(shot, folder, in_file, setting):
    write_image(folder / "a_depth.png", 4 * shot.depth_mm)
    (folder / "camera.json").write_text(json.dumps(PLAIN | {"depth_scale": in_file}))
    [frame] = read_folder(folder, setting)
    assert np.allclose(frame.depth, shot.depth_mm / 1000)


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize(
    "victim", ["frames/camera.json", "frames/a_depth.png", "rois.json", "p.yaml", "skus.yaml", "m.onnx", "m.int8.onnx"]
)
def test_no_record_replaces_an_input(boxdet, folder, tmp_path, monkeypatch, victim, link):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rois.json").write_text('{"a": []}')
    (tmp_path / "p.yaml").write_text("catalogue: skus.yaml\nmodel: m.onnx")
    (tmp_path / "skus.yaml").write_text("skus: [{name: a, size: [1, 1, 1]}]")
    for name in ("m.onnx", "m.int8.onnx"):
        shutil.copy(MODELS / "damage.onnx", name)
    before = (tmp_path / victim).read_bytes()
    if link:
        link(victim, "link")
    options = ("--config", "p.yaml", "--rois", "rois.json", "--json", "link" if link else victim, "--overwrite")
    status, _, error = boxdet("detect", folder, *options)
    assert status == 1 and "would destroy the input" in error and (tmp_path / victim).read_bytes() == before


def test_no_picture_replaces_a_linked_photo(boxdet, folder, tmp_path):
    (tmp_path / "chosen").mkdir()
    (tmp_path / "chosen/a_color.jpg").symlink_to(folder / "a_color.jpg")
    assert "would destroy the input" in boxdet("detect", tmp_path / "chosen", "--out", folder, "--overwrite")[2]


def test_an_earlier_record_beside_the_input_is_replaced(boxdet, folder):
    (folder / "boxes.json").write_text("old")
    assert boxdet("detect", folder, "--json", folder / "boxes.json", "--overwrite")[0] == 0
    assert json.loads((folder / "boxes.json").read_text())["frame"] == "a"


def test_a_folder_of_scans(boxdet, shot, tmp_path):
    import open3d

    points = CAMERA.points(np.where(shot.depth_mm, shot.depth_mm / 1000, np.nan)).reshape(-1, 3)
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points.astype(float)))
    cloud.colors = open3d.utility.Vector3dVector(shot.color.reshape(-1, 3) / 255)
    for name in ("a.pcd", "c.ply"):
        open3d.io.write_point_cloud(str(tmp_path / name), cloud)
    (tmp_path / "b.pcd").write_text("cut short")
    write_image(tmp_path / "preview.png", shot.color)
    (tmp_path / "rois.json").write_text(json.dumps(dict.fromkeys("ac", np.asarray(shot.rois).tolist())))
    assert boxdet("detect", tmp_path, "--rois", tmp_path / "rois.json", "--json", tmp_path / "r.jsonl")[0] == 0
    a, b, c = map(json.loads, (tmp_path / "r.jsonl").read_text().splitlines())
    assert (a["frame"], b["status"], c["frame"]) == ("a", "bad_image", "c")
    assert all(record["boxes"][0]["size"] == pytest.approx((0.5, 0.4, 0.3), abs=0.015) for record in (a, c))


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("name", ["a.ply", "a.pcd"])
def test_damaged_scans(tmp_path, name, as_text):
    import open3d

    def read(points, spoil=lambda data: data):
        cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
        open3d.io.write_point_cloud(str(path := tmp_path / name), cloud, write_ascii=as_text)
        path.write_bytes(spoil(path.read_bytes()))
        return next(read_clouds(path))

    wall = pinhole(64, 48).points(np.ones((48, 64))).reshape(-1, 3)
    assert np.allclose(read(wall).depth, 1)
    assert re.search("cut short|no points", read(wall, lambda data: data[:-500]).message)
    assert "at most" in read(wall, lambda data: data.replace(b" 3072", b" 1800000000")).message
    assert "not an organized cloud" in read(wall * (0, 0, 1)).message


@pytest.mark.parametrize("command", ["detect", "view"])
def test_open3d_without_its_system_libraries(boxdet, tmp_path, monkeypatch, command):
    (tmp_path / "open3d.py").write_text("raise ImportError('libusb-1.0.so.0: cannot open shared object file')")
    (tmp_path / "scan.pcd").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "open3d", raising=False)
    status, _, error = boxdet(command, tmp_path / "scan.pcd")
    assert status == 1 and "apt install libusb-1.0-0" in error and error.count("\n") == 1
