"""What is right and wrong with this Python environment, each fault with its remedy."""

import importlib.util
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.settings import Settings
from boxdet_ros.doctor.streams import Check

_RUNTIMES = ("onnxruntime", "onnxruntime-gpu")
_BRIDGE_TRIAL = """
from cv_bridge import CvBridge
from sensor_msgs.msg import Image
CvBridge().imgmsg_to_cv2(Image(height=2, width=2, step=6, encoding="rgb8", data=bytes(12)), "passthrough")
"""


def _bridge() -> Check:
    """In a process of its own, since a cv_bridge built for another numpy may crash."""
    if importlib.util.find_spec("cv_bridge") is None:
        return Check("cv_bridge is absent, so replay works but the node does not; source ROS 2 to check the node")
    trial = subprocess.run([sys.executable, "-c", _BRIDGE_TRIAL], capture_output=True, text=True, check=False)
    if trial.returncode or "_ARRAY_API" in trial.stderr:
        return Check(
            f"cv_bridge fails: {(trial.stderr.strip() or f'status {trial.returncode}').splitlines()[-1]}",
            "uninstall pip's numpy and opencv-python*, so that the distribution's are used; then run "
            "requirements/install.sh",
        )
    return Check("cv_bridge works with this numpy and OpenCV")


def _model(settings: Settings) -> Iterator[Check]:
    from boxdet_ros.detection.loading import load_detector  # ONNX Runtime may be what is broken
    from boxdet_ros.detection.session import CPU

    for name in (settings.model, *settings.inspectors):
        detector = load_detector(name, settings.device, settings.threads)
        yield Check(f"{detector.model} runs on {detector.provider}")
    if detector.provider == CPU and settings.device == "auto" and shutil.which("nvidia-smi"):
        yield Check(
            "there is an NVIDIA driver, but the model runs on the CPU",
            "run `requirements/install.sh gpu` and check that the driver supports its CUDA, or set device: cpu",
        )


def check_installation(settings: Settings) -> Iterator[Check]:
    """Packages, cv_bridge, and the models on their device."""
    versions = {(package.name or "").lower().replace("_", "-"): package.version for package in metadata.distributions()}
    shown = [
        f"{name} {versions[name]}" for name in sorted(versions) if name.startswith(("numpy", "opencv", "onnxruntime"))
    ]
    yield Check(", ".join([f"Python {sys.version.split()[0]}", *shown]))
    if all(name in versions for name in _RUNTIMES):
        yield Check(
            "onnxruntime and onnxruntime-gpu are both installed, and overwrite each other",
            "uninstall both, then install the one you want",
        )
    yield _bridge()
    try:
        yield from _model(settings)
    except BoxdetError as error:
        yield Check(str(error), "correct `model`, `inspectors` or `device`")
    except ImportError as error:
        yield Check(f"the detector cannot be imported: {error}", "run requirements/install.sh, or `pip install .`")
