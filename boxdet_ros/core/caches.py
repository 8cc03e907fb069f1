"""Where compiled code and GPU engines are kept between runs."""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path


def _user_cache() -> str:
    return os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")


def cache_folder() -> Path | None:
    """A writable folder in the user's cache, or else among the temporary files. None if neither can be had.

    What is found there gets run, so it must be this user's own, and closed to other writers.
    """
    user = os.getuid()
    for parent in (_user_cache, tempfile.gettempdir):
        with suppress(OSError, RuntimeError):  # a container's user may have no home, and no temporary folder
            folder = Path(parent(), f"boxdet-{user}")
            folder.mkdir(0o700, parents=True, exist_ok=True)
            status = folder.lstat()
            if status.st_uid == user and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
                tempfile.TemporaryFile(dir=folder).close()
                return folder
    return None
