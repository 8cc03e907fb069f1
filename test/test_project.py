import re
import subprocess
import sys
from pathlib import Path

import boxdet_ros
from boxdet_ros.core.settings import Settings
from boxdet_ros.io.config import read_camera_preset
from boxdet_ros.io.parameters import read_parameters

ROOT = Path(__file__).parents[1]


def test_the_parameter_page_is_current():
    page = subprocess.run(
        [sys.executable, ROOT / "docs/make_parameters.py"], check=True, capture_output=True, text=True
    ).stdout
    assert page == (ROOT / "docs/parameters.md").read_text()


def test_versions_agree():
    assert all(
        boxdet_ros.__version__ in (ROOT / name).read_text() for name in ("setup.py", "package.xml", "CHANGELOG.md")
    )


def test_links_in_the_docs_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("models/*.md")):
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"


def test_shipped_configuration():
    damr, depalletizer = (
        Settings.from_mapping(read_parameters(ROOT / f"config/{name}.yaml")) for name in ("damr", "depalletizer")
    )
    assert (damr.target_frame, damr.fixed_frame, damr.gripper) == ("base_link", "odom", "dual_arm")
    assert (depalletizer.target_frame, depalletizer.up, depalletizer.gripper) == ("", (0, 0, -1), "suction")
    assert all(len(read_camera_preset(path.stem, path.parent)) == 4 for path in ROOT.glob("config/cameras/*.yaml"))
