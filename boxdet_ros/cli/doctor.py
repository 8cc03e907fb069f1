"""`boxdet doctor`."""

import itertools
from argparse import Namespace
from collections.abc import Iterator

from boxdet_ros.cli.options import camera_topics, settings_from
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.settings import Settings
from boxdet_ros.doctor.installation import check_installation
from boxdet_ros.doctor.streams import Check, check_bag, check_folder
from boxdet_ros.io.sources.folders import is_frame_folder
from boxdet_ros.io.sources.rosbag import is_bag


def _live(camera: str, settings: Settings) -> Iterator[Check]:
    topics = camera_topics(camera)
    from boxdet_ros.ros.checkup import check_camera

    return check_camera(topics, settings)


def _recorded(args: Namespace, settings: Settings) -> Iterator[Check]:
    if is_frame_folder(args.input):
        return check_folder(args.input, settings)
    if not (args.input.exists() and is_bag(args.input)):
        raise BoxdetError(f"{args.input} is not a bag or a frame folder")
    return check_bag(args.input, settings, args.color_topic, args.depth_topic)


def run(args: Namespace) -> None:
    """Print each check. Any fault gives status 1."""
    settings, faults = settings_from(args), 0
    recorded = _recorded(args, settings) if args.input else ()
    for check in itertools.chain(
        check_installation(settings),
        recorded,
        _live(args.camera, settings) if args.camera else (),
    ):
        faults += bool(check.remedy)
        print(f"FAULT  {check.text}\n       Remedy: {check.remedy}" if check.remedy else f"ok     {check.text}")
    if faults:
        raise BoxdetError(f"faults found: {faults}")
