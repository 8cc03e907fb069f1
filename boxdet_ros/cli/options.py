"""Settings from the command line."""

from argparse import Namespace

from boxdet_ros.core.settings import Settings
from boxdet_ros.io.config import own_parameters, read_parameters


def settings_from(args: Namespace) -> Settings:
    """The `--config` file, if the command has one, with the options on top."""
    values = own_parameters(read_parameters(args.config)) if getattr(args, "config", None) else {}
    options = {name: getattr(args, name) for name in ("model", "device", "min_score", "threads")}
    return Settings.from_mapping(values | {name: value for name, value in options.items() if value is not None})
