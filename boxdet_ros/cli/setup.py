"""`boxdet setup`."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import asdict, replace

import numpy as np
import yaml

from boxdet_ros.cli.hand_eye import run_hand_eye
from boxdet_ros.cli.options import camera_topics, settings_from
from boxdet_ros.core.arrays import Array
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.jit import announce_compiling
from boxdet_ros.core.result import Result
from boxdet_ros.core.settings import Settings
from boxdet_ros.doctor.station import Found, find_station
from boxdet_ros.io.files import require_new, write_image
from boxdet_ros.io.outputs.overlay import depth_picture, draw_overlay
from boxdet_ros.io.parameters import read_parameters
from boxdet_ros.io.sources.folders import is_frame_folder, read_folder
from boxdet_ros.io.sources.replay import read_bag
from boxdet_ros.io.sources.rosbag import is_bag
from boxdet_ros.picking.guides import guides
from boxdet_ros.pipeline import Pipeline

_FRAMES, _READ = 15, 90  # that are kept, and that they are spread over
_CHECKED = 3


def _read(args: Namespace, settings: Settings) -> Iterable[Frame | Result]:
    if args.camera and not args.input:
        topics = camera_topics(args.camera)
        from boxdet_ros.ros.checkup import take_frames

        return take_frames(topics, settings, _FRAMES)
    if not args.input or args.camera:
        raise BoxdetError("give either a bag or frame folder of the empty station, or --camera for a live view")
    if is_frame_folder(args.input):
        if settings.target_frame or settings.fixed_frame:
            raise BoxdetError(
                f"target_frame and fixed_frame need TF, which only a bag has; leave them out for {args.input}"
            )
        return read_folder(args.input, settings.depth_scale)
    if not (args.input.exists() and is_bag(args.input)):
        raise BoxdetError(f"{args.input} is not a bag or a frame folder")
    return read_bag(args.input, settings, args.color_topic, args.depth_topic)


def _frames(stream: Iterable[Frame | Result]) -> list[Frame]:
    frames: list[Frame] = []
    fault, every = "no frame came", 1
    for number, frame in zip(range(_READ), stream, strict=False):
        if isinstance(frame, Result):
            fault = f"{frame.status}: {frame.message}"
        elif number % every == 0:
            frames.append(frame)
        if len(frames) > _FRAMES:
            frames, every = frames[::2], 2 * every
    if not frames:
        raise BoxdetError(f"no frame could be used: {fault}")
    return frames


def _check(frames: list[Frame], settings: Settings) -> int:
    """Run the camera's checks. Returns how many things look like boxes in most frames."""
    pipeline, results = Pipeline(settings), []
    for frame in frames[:: max(1, len(frames) // _CHECKED)]:
        pipeline.tracker.reset()
        results.append(pipeline(frame))
    if 2 * len(failed := [result for result in results if result.status != "ok"]) > len(results):
        raise BoxdetError(f"the camera fails its checks: {failed[0].status}: {failed[0].message}")
    return min(len(result.boxes) for result in results if result.status == "ok")


def _picture(frame: Frame, found: Found, settings: Settings) -> Array:
    pose = np.eye(4) if frame.target_from_camera is None else frame.target_from_camera
    result = Result(frame.header, "", surfaces=[found.station.support]).moved("", pose)
    drawn = guides(frame, result, settings)
    return np.hstack(
        [draw_overlay(image, result, frame.camera, drawn) for image in (frame.color, depth_picture(frame.depth))]
    )


def run(args: Namespace) -> None:
    """Write `params.yaml`, the station's reference and a picture; or calibrate the camera to the arm."""
    announce_compiling(lambda notice: print(notice, file=sys.stderr))
    settings = settings_from(args)
    if args.out:
        require_new(args.out)
    if args.hand_eye:
        run_hand_eye(args, settings)
        return
    if not args.out:
        raise BoxdetError("name a new folder for the station with --out")
    plain = replace(settings, station="", skus_only=False, inspectors=())
    frames = _frames(_read(args, plain))
    fixtures, found = _check(frames, plain), find_station(frames, plain)
    reference = (args.out / "station.npz").resolve()
    # The frames are written too, since the workspace holds only in them, whatever a launch file would choose.
    changes = {"station": str(reference), "up": found.station.up.round(4).tolist()}
    changes |= {"target_frame": settings.target_frame, "fixed_frame": settings.fixed_frame}
    changes |= {} if any(settings.volume) else {"workspace": list(found.workspace)}
    settings, values = (
        Settings.from_mapping(asdict(settings) | changes),
        read_parameters(args.config) if args.config else {},
    )
    args.out.mkdir(exist_ok=True)
    reference.write_bytes(found.station.to_bytes())
    text = yaml.safe_dump(
        {"/**": {"ros__parameters": values | changes}}, default_flow_style=None, allow_unicode=True, width=1000
    )
    (args.out / "params.yaml").write_text(text, encoding="utf-8")
    write_image(args.out / "station.jpg", _picture(frames[len(frames) // 2], found, settings))
    length, width = found.station.support.size[:2]
    print(
        f"The support is a {found.kind} of {length:.2f} x {width:.2f} m, {-found.station.level:.2f} m below the camera."
    )
    if fixtures:
        print(f"{fixtures} things look like boxes. They now count as the station, and will never be offered.")
    print(f"Look at {args.out / 'station.jpg'}, then use params_file:={args.out / 'params.yaml'}")
