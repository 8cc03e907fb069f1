"""`boxdet setup --hand-eye`."""

import itertools
import math
import shlex
from argparse import Namespace
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.errors import BoxdetError, FrameError
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.reasons import Reason
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.transform import invert, quaternion
from boxdet_ros.doctor.hand_eye import calibrate
from boxdet_ros.io.sources.replay import read_bag
from boxdet_ros.io.sources.rosbag import is_bag
from boxdet_ros.io.sources.transforms import TransformTree
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.scene.boxes import fit_boxes

_APART = 0.03  # metres and radians; a view nearer to the last is a repeat
_REPEATS, _MOST_VIEWS, _MOST_WAITING = 3, 300, 30
_SAME_CARTON = 0.03
_UNSOUND = {Reason.POOR_FIT, Reason.CUT_BY_BORDER}


def _posed(args: Namespace, settings: Settings, tree: TransformTree) -> Iterator[tuple[Frame, Array]]:
    """Frames with `base_from_hand`, which may come later in the bag than they do."""
    waiting: deque[Frame] = deque(maxlen=_MOST_WAITING)
    fault: BoxdetError | None = BoxdetError(f"no frame of {args.input} could be used; `boxdet detect` on it says why")
    for frame in itertools.chain(read_bag(args.input, settings, args.color_topic, args.depth_topic, tree), [None]):
        if isinstance(frame, Frame):
            waiting.append(frame)
        for early in list(waiting):
            try:
                pose = tree.lookup(args.base_frame, args.hand_frame, early.header.stamp_ns)
            except FrameError as error:
                fault = fault and BoxdetError(f"{error}; name the arm's frames with --base-frame and --hand-frame")
                continue
            while waiting.popleft() is not early:
                pass
            fault = None
            yield early, pose
    if fault:
        raise fault


def _one_carton(views: list[tuple[Array, list[Box]]]) -> list[tuple[Array, Box]]:
    """Of each view's boxes, the one that is most like the carton nearest to the middle of most images."""
    middles = [min(boxes, key=lambda box: math.hypot(*box.position[:2]) / box.position[2]) for _, boxes in views]
    known = np.array([edge for box in middles for edge in box.size[box.face_sigma.max(axis=1) < _SAME_CARTON]])

    def likeness(box: Box) -> int:
        return int((np.abs(box.size[:2, None] - known) < _SAME_CARTON / 2).sum(axis=1).min())

    return [(pose, max(boxes, key=likeness)) for pose, boxes in views]


def run_hand_eye(args: Namespace, settings: Settings) -> None:
    """Print the residual and a static transform; with `--out`, also keep the command."""
    if not (args.input and args.input.exists() and is_bag(args.input)):
        raise BoxdetError("--hand-eye needs a bag that has the camera's images and the arm's TF")
    settings, tree = replace(settings, target_frame="", fixed_frame="", station=""), TransformTree()
    pipeline, last, repeats, camera = Pipeline(replace(settings, workspace=(0.0,) * 6)), np.zeros((4, 4)), 0, ""
    views: list[tuple[Array, list[Box]]] = []
    for frame, pose in _posed(args, settings, tree):
        last, repeats = (last, repeats + 1) if np.abs(pose - last).max() < _APART else (pose, 0)
        if repeats < _REPEATS:
            fits, camera = fit_boxes(frame, pipeline.detect(frame))[1], frame.header.frame_id
            views += (
                [(pose, boxes)] if (boxes := [box for box, _, _ in fits if _UNSOUND.isdisjoint(box.reasons)]) else []
            )
    chosen = _one_carton(views[:: 1 + len(views) // _MOST_VIEWS])
    found = calibrate(np.array([pose for pose, _ in chosen]), [box for _, box in chosen])

    # TF gives a frame one parent, so the link goes to the root of the camera driver's own tree.
    parent, arm = args.hand_frame if found.carried else args.base_frame, tree.lineage(args.hand_frame)
    child = [name for name in tree.lineage(camera) if name not in (*arm, *tree.lineage(args.base_frame))][-1]
    link = found.mount_from_camera @ invert(tree.lookup(child, camera, 0))
    numbers = zip(("x", "y", "z", "qx", "qy", "qz", "qw"), (*link[:3, 3], *quaternion(link[:3, :3])), strict=True)
    command = shlex.join(
        ["ros2", "run", "tf2_ros", "static_transform_publisher", "--frame-id", parent, "--child-frame-id", child]
        + [word for name, value in numbers for word in (f"--{name}", f"{value:.5f}")]
    )
    print(f"The camera {'rides on' if found.carried else 'is fixed to'} {parent}. From {len(chosen)} views:")
    for name, (metres, radians) in (("residual", found.residual), ("standard deviation", found.doubt)):
        print(f"  {name}: {1e3 * metres:.1f} mm, {math.degrees(radians):.2f} degrees")
    print(command)
    if args.out:
        args.out.mkdir(exist_ok=True)
        (args.out / "hand_eye.sh").write_text(command + "\n", encoding="utf-8")
