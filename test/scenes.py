"""Small hand-placed scenes for the tests."""

import json
from dataclasses import replace

import numpy as np

from boxdet_ros.core.detections import Detections, Regions
from boxdet_ros.core.settings import Settings
from boxdet_ros.evaluation.poses import match
from boxdet_ros.evaluation.trials import truths
from boxdet_ros.io.frames import make_frame
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim.flaws import Depth, spoil
from boxdet_ros.sim.props import floor
from boxdet_ros.sim.render import render
from boxdet_ros.sim.scene import Scene, Solid, look_at, standing
from boxdet_ros.sim.shots import pinhole, shoot
from boxdet_ros.sim.textures import Photos

CAMERA = pinhole(640, 480)
ABOVE = look_at(np.zeros(3), 1.6, 0.0, np.pi / 2)
AHEAD = look_at(np.array([0, 0, 0.1]), 1.6, 0.0, 0.5)


def carton(size, x=0.0, y=0.0, base=0.0, yaw=0.0, look=5, **other):
    size = np.array(size, float)
    return replace(Solid(standing(x, y, base, size, yaw), size, "carton", look), **other)


def thing(size, x=0.0, y=0.0, base=0.0):
    """A block that is no carton, and so gets no RoI."""
    return carton(size, x, y, base, material="plastic")


def without_depth(shot, solid, colour=None):
    """The shot as if one of its solids returned no depth and, if given, had this colour."""
    hole = render(shot.scene, shot.camera).index == shot.scene.solids.index(solid)
    color = shot.color if colour is None else np.where(hole[..., None], np.uint8(colour), shot.color)
    return replace(shot, color=color, depth_mm=np.where(hole, np.uint16(0), shot.depth_mm))


def snap(solids, pose=ABOVE, sensor="tof", seed=0, camera=CAMERA):
    rng = np.random.default_rng(seed)
    return shoot(Scene([*solids, floor(np.random.default_rng(4))], pose, seed=3), camera, sensor, rng)


def run(shot, rois=None, pipeline=None, stamp_ns=0, tf=True, **settings):
    """The result in the world frame (or with no `tf`, the camera's), from the true RoIs unless others are given."""
    frame = make_frame(shot.color, shot.depth_mm, shot.camera)
    pose = shot.scene.world_from_camera if tf else None
    frame = replace(
        frame, header=replace(frame.header, stamp_ns=stamp_ns), fixed_from_camera=pose, target_from_camera=pose
    )
    pipeline = pipeline or Pipeline(Settings(**settings))
    return pipeline(frame, Detections.from_rois(shot.rois if rois is None else rois))


def errors(shot, result):
    """Of a result from `run(..., tf=False)`, by the index of the carton."""
    return dict(match(result.boxes, truths(shot)).values())


def roi_of(solid, pose):
    return render(Scene([solid], pose), CAMERA).xyxy[0]


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def spoiled(shot, kind, seed=0):
    """The shot with a flaw on its first carton."""
    color, depth = shot.color.copy(), Depth(shot.depth_mm.copy(), shot.camera.fx)
    assert spoil(color, shot.cartons[0].face_corners, kind, np.random.default_rng(seed), Photos(), depth) is not None
    return replace(shot, color=color, depth_mm=depth.mm)


def frame_of(shot):
    """With the world as its fixed and target frame."""
    pose = shot.scene.world_from_camera
    return replace(make_frame(shot.color, shot.depth_mm, shot.camera), fixed_from_camera=pose, target_from_camera=pose)


def true_labels(shot):
    """For every second pixel, the number of the solid that it shows, from 1; 0 on the floor."""
    index = render(shot.scene, shot.camera).index[::2, ::2]
    return np.where((index >= 0) & (index < len(shot.scene.solids) - 1), index + 1, 0)


def drawn(labels, outline=None, doubt=0.0):
    """Detections of these regions, as a network would give them, so that a test does not depend on its weights."""
    regions, numbers = Regions.from_labels(labels, (-0.5, -0.5), (2.0, 2.0)), np.unique(labels[labels > 0]).astype(int)
    if outline is not None:
        regions = regions._replace(outline=np.float32(outline))
    found = Detections.from_rois(2.0 * regions.windows(numbers))
    return replace(found, regions=regions, numbers=numbers, doubts=np.full(len(numbers), doubt), drawn=True)
