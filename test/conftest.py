from pathlib import Path

import numpy as np
import pytest

from boxdet_ros.cli.main import main
from boxdet_ros.io.files import write_image


@pytest.fixture
def shared():
    data = Path(__file__).parents[2] / "shared" / "data"
    if not data.is_dir():
        pytest.skip("the real recordings are not beside the checkout")
    return data


@pytest.fixture
def boxdet(capsys):
    """Run a command in this process; returns its status, output and error text."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def squares(tmp_path):
    """White rectangles on black."""
    rng = np.random.default_rng(0)
    for folder in ("images", "labels"):
        (tmp_path / "set" / folder).mkdir(parents=True)
    for i in range(10):
        (x, y), (w, h), image = rng.integers(2, 30, 2), rng.integers(20, 32, 2), np.zeros((64, 64, 3), np.uint8)
        image[y : y + h, x : x + w] = 255
        write_image(tmp_path / f"set/images/{i}.png", image)
        (tmp_path / f"set/labels/{i}.txt").write_text(f"0 {(x + w / 2) / 64} {(y + h / 2) / 64} {w / 64} {h / 64}")
    return tmp_path / "set"
