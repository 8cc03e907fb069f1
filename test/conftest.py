from pathlib import Path

import pytest

from boxdet_ros.cli.main import main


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
