"""Settings from the command line."""

from argparse import Namespace
from pathlib import Path

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.settings import PHOTO_SCORE, Settings
from boxdet_ros.io.config import read_camera_preset
from boxdet_ros.io.parameters import own_parameters, read_parameters


def settings_from(args: Namespace, photos: bool = False) -> Settings:
    """The `--config` file, if the command has one, with the options on top. `photos` have no depth."""
    defaults = {"min_score": PHOTO_SCORE} if photos else {}
    values = own_parameters(read_parameters(args.config)) if getattr(args, "config", None) else {}
    options = {name: getattr(args, name, None) for name in ("model", "device", "min_score", "threads")}
    given = {name: value for name, value in options.items() if value is not None}
    return Settings.from_mapping(defaults | values | given)


def camera_topics(camera: str) -> dict[str, str]:
    """The remappings for `--camera`, which needs ROS."""
    try:
        from ament_index_python.packages import get_package_share_directory
    except ImportError as error:
        raise BoxdetError(f"--camera needs ROS 2 ({error}); source it, and use `ros2 run boxdet_ros boxdet`") from error
    return read_camera_preset(camera, Path(get_package_share_directory("boxdet_ros")) / "config/cameras")
