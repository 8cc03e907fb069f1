import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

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


def test_both_install_routes_bound_the_same_packages():
    """Numba's internals change between releases, it fails beside an old `coverage`, and ROS ships pydantic 1."""
    pip = re.findall(r'"([a-z-]+[<>=].*?)"', (ROOT / "setup.py").read_text())
    ros = [line.partition("#")[0] for line in (ROOT / "requirements/common.txt").read_text().splitlines()]
    for lines in (pip, ros):
        allowed = {wanted.name: wanted.specifier for wanted in map(Requirement, filter(None, lines))}
        assert metadata.version("numba") in allowed["numba"] and "0.99" not in allowed["numba"]
        assert "7.6.0" not in allowed["coverage"] and "1.10" not in allowed["pydantic"]
    assert "<exec_depend>rosbag2_storage_mcap<" in (ROOT / "package.xml").read_text()


def test_training_and_rendering_start_without_the_robots_packages():
    """A GPU server's image may have none of these."""
    absent = ["pydantic", "rosbags", "open3d", "scikit_posthocs"]
    modules = "boxdet_ros.cli.train, boxdet_ros.cli.export, boxdet_ros.cli.simulate"
    script = f"import sys; sys.modules.update(dict.fromkeys({absent})); import {modules}"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_pydantic_1_gives_the_remedy(tmp_path):
    (tmp_path / "pydantic.py").write_text("class BaseModel: ...")
    script = "import sys; from boxdet_ros.cli.main import main; sys.exit(main(['detect', '.']))"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and "requirements/install.sh" in done.stderr and done.stderr.count("\n") == 1
