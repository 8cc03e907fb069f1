import os
import subprocess
import sys

import pytest

from boxdet_ros.core.caches import cache_folder

_MODULE = "from boxdet_ros.core.jit import compiled\n@compiled\ndef double(x):\n    return 2 * x\n"


@pytest.mark.parametrize("temporary_files", [True, False])
def test_a_read_only_install_and_home(tmp_path, temporary_files):
    """A file where each folder should be bars root too."""
    (tmp_path / "loops.py").write_text(_MODULE)
    (tmp_path / "tmp").mkdir()
    for name in ("__pycache__", "home"):
        (tmp_path / name).touch()
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    script = (
        f"import tempfile; tempfile.tempdir = {str(tmp_path / ('tmp' if temporary_files else 'home'))!r}\n"
        "from loops import double; print(double(21), len(double.stats.cache_hits))"
    )
    outputs = [
        subprocess.check_output(
            [sys.executable, "-c", script], cwd=tmp_path, env=environment | {"HOME": str(tmp_path / "home")}, text=True
        )
        for _ in range(2)
    ]
    assert outputs == ["42 0\n", f"42 {temporary_files:d}\n"]


def test_a_cache_that_others_may_write_to_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    cache_folder().chmod(0o777)
    assert cache_folder() is None
