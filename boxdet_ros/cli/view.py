"""`boxdet view`."""

import os
import sys
from argparse import Namespace

import numpy as np

from boxdet_ros.cli.inputs import outcomes
from boxdet_ros.core.arrays import Array
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.result import Result
from boxdet_ros.core.transform import apply
from boxdet_ros.io.files import require_new
from boxdet_ros.io.outputs.overlay import BARRED, EDGES, PICKABLE
from boxdet_ros.io.sources.clouds import import_open3d

_LINE_POINTS = 200
_AXIS_LENGTHS = (0.04, 0.04, -0.1)  # a grasp's z points into the box, so its approach is drawn backwards


def _points(frame: Frame, result: Result) -> tuple[Array, Array]:
    """The cloud in the output frame, with cuboids and grasps as lines of points, which every PLY viewer shows."""
    valid = frame.depth > 0
    points, colors = [apply(result.target_from_camera, frame.camera.points(frame.depth)[valid])], [frame.color[valid]]
    for box in result.boxes:
        lines = [(box.corners[a], box.corners[b], PICKABLE if box.pickable else BARRED) for a, b in EDGES]
        for grasp in box.grasps:
            lines += [
                (grasp.position, grasp.position + length * grasp.rotation[:, i], 255 * np.eye(3)[i])
                for i, length in enumerate(_AXIS_LENGTHS)
            ]
        points += [np.linspace(start, end, _LINE_POINTS) for start, end, _ in lines]
        colors += [np.tile(colour, (_LINE_POINTS, 1)) for _, _, colour in lines]
    return np.concatenate(points), np.concatenate(colors) / 255


def run(args: Namespace) -> None:
    """Show one frame, or save it."""
    open3d = import_open3d()
    if args.ply:
        require_new(args.ply)
    elif sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise BoxdetError("there is no display to open a window on; save the scene with --ply FILE")
    outcome = next((outcome for outcome in outcomes(args) if args.frame in (None, outcome.result.header.name)), None)
    if outcome is None:
        raise BoxdetError(f"{args.input} has no frame {args.frame!r}")
    if outcome.frame is None:
        raise BoxdetError(outcome.result.message or f"{args.input} has no depth to show")
    points, colors = _points(outcome.frame, outcome.result)
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
    cloud.colors = open3d.utility.Vector3dVector(colors)
    if not args.ply:
        turn = outcome.result.target_from_camera[:3, :3]
        open3d.visualization.draw_geometries(
            [cloud], "boxdet", lookat=np.median(points, axis=0), front=-turn[:, 2], up=-turn[:, 1], zoom=0.5
        )
    elif open3d.io.write_point_cloud(str(args.ply), cloud, format="ply"):
        print(f"Wrote {len(outcome.result.boxes)} boxes and the cloud to {args.ply}")
    else:
        raise BoxdetError(f"{args.ply} could not be written")
