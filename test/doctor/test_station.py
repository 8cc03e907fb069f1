import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scenes import AHEAD, CAMERA, carton, records, snap, thing

from boxdet_ros.cli.main import main
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.transform import about_axis, rigid
from boxdet_ros.doctor.station import find_station
from boxdet_ros.io.frames import make_frame
from boxdet_ros.io.outputs.camera_bag import write_camera_bag
from boxdet_ros.io.parameters import read_parameters
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.scene.cloud import coarse_cloud
from boxdet_ros.scene.station import Reference
from boxdet_ros.sim.scene import look_at
from boxdet_ros.sim.shots import pinhole

POSE = look_at(np.array([0, 0, 0.3]), 1.6, np.pi / 2, 1.45)
# A belt between rails, with a control box that looks just like a carton.
CELL = [
    thing((1.3, 0.7, 0.3)),
    *(thing((1.3, 0.04, 0.36), y=y) for y in (-0.37, 0.37)),
    carton((0.25, 0.2, 0.15), 0.45, 0.1, 0.3),
]
CELL += [thing((0.1, 0.1, 0.2), x, y) for x in (-0.85, 0.85) for y in (-0.55, 0.0, 0.55)]
LOAD = carton((0.35, 0.3, 0.18), -0.1, 0, 0.3, 0.3)


def record(path, solids, count=4):
    shots = (snap([*CELL, *solids], POSE, "stereo", seed) for seed in range(count))
    write_camera_bag(path, CAMERA, ((shot.color, shot.depth_mm, POSE) for shot in shots), 30.0)


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cell")
    record(folder / "bag", [])
    assert main(["setup", str(folder / "bag"), "--out", str(folder / "out")]) == 0
    return Settings.from_mapping(read_parameters(folder / "out/params.yaml"))


def look(settings, solids=(), pose=POSE, gain=1.0, camera=CAMERA):
    shot = snap([*CELL, *solids], pose, "stereo", 9, camera)
    return Pipeline(settings)(make_frame((shot.color * gain).clip(0, 255).astype(np.uint8), shot.depth_mm, camera))


def test_the_first_pick_page_works_as_written(boxdet, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/first-pick.md").read_text()
    monkeypatch.chdir(tmp_path)
    record(Path("empty_bag"), [])
    record(Path("loaded_bag"), [LOAD])
    Path("tool.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    commands = [shlex.split(line, comments=True)[1:] for line in page.splitlines() if line.startswith("boxdet ")]
    assert [boxdet(*command)[0] for command in commands] == [0, 0]
    [box] = records(Path("boxes.jsonl"))[0]["boxes"]
    assert box["pickable"] and len(box["grasps"][0]["cups"]) > 1 and box["size"] == pytest.approx(LOAD.size, abs=0.01)
    assert Path("cell/station.jpg").exists() and Path("check/report.html").exists()


@pytest.mark.parametrize("gain", [0.5, 1.0, 1.4])
def test_what_belongs_to_the_station_is_no_box(settings, gain):
    assert look(Settings(up=settings.up)).boxes
    result = look(settings, gain=gain)
    assert (result.scene, result.boxes) == ("empty", []) and "station" in {each.reason for each in result.rejected}


def test_a_small_thing_or_a_sheet_is_not_empty(settings):
    assert look(settings, [thing((0.1, 0.1, 0.04), base=0.3)]).scene != "empty"
    assert look(settings, [carton((0.8, 0.6, 0.002), -0.2, 0, 0.3, material="card")]).scene == "sheet"


def test_the_height_comes_from_the_support_where_that_gives_no_depth(settings):
    shot = snap([*CELL, LOAD], POSE, "stereo")
    shot.depth_mm[(shot.depth_mm > 1470) & (shot.depth_mm < 1720)] = 0
    [box] = Pipeline(settings)(make_frame(shot.color, shot.depth_mm, CAMERA)).boxes
    assert box.size[2] == pytest.approx(0.18, abs=0.006) and box.size_source[2] == "support"


@pytest.mark.parametrize(
    ("axis", "degrees", "shift"),
    [(0, 1, 0), (2, 2, 0), (2, 40, 0), (0, 0, (0.02, 0, 0)), (0, 0, (0, 0, 0.02)), (0, 0, (0, 0, -0.2))],
)
def test_a_bumped_camera_fails_the_frame(settings, axis, degrees, shift):
    pose = POSE @ rigid(about_axis(axis, np.radians(degrees)), np.zeros(3) + shift)
    result = look(settings, [LOAD], pose)
    assert result.status == "camera_moved" and "boxdet setup" in result.message


def test_a_tall_load_and_another_resolution_are_no_bump_and_another_lens_is(settings):
    assert look(settings, [carton((1.1, 0.65, 0.6), base=0.3)]).status == "ok"
    assert look(settings, camera=pinhole(960, 720)).scene == "empty"
    assert look(settings, camera=pinhole(640, 480, 0.7)).status == "camera_moved"


def test_a_damaged_or_newer_reference_is_named(settings, tmp_path):
    (cut := tmp_path / "cut.npz").write_bytes(Path(settings.station).read_bytes()[:2000])
    np.savez(newer := tmp_path / "newer.npz", version=2)
    for path, words in ((cut, "not a reference"), (newer, "needs a newer"), (tmp_path / "none", "not a reference")):
        with pytest.raises(BoxdetError, match=words):
            Pipeline(replace(settings, station=str(path)))


@pytest.mark.parametrize("sensor", ["stereo", "tof", "scanner"])
def test_a_floor_that_runs_into_the_distance_is_no_bump(sensor):
    first, second = (snap([], AHEAD, sensor, seed) for seed in range(2))
    reference = Reference(find_station([make_frame(first.color, first.depth_mm, CAMERA)], Settings()).station)
    frame = make_frame(second.color, second.depth_mm, CAMERA)
    assert reference.compare(frame, coarse_cloud(frame, [])).same[40:].mean() > 0.9
