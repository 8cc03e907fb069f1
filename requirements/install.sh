#!/usr/bin/env bash
# Install the Python packages that rosdep lacks, keeping the distribution's numpy and OpenCV, which cv_bridge is built on.
#   requirements/install.sh [cpu|gpu]
set -euo pipefail
here=$(dirname "$(realpath "$0")")
case ${1:-cpu} in
  cpu) other=onnxruntime-gpu ;;
  gpu) other=onnxruntime ;;
  *) echo "usage: $0 [cpu|gpu]" >&2; exit 2 ;;
esac
if python3 -m pip show -q $other 2>/dev/null; then
  echo "$other is installed, and the two builds of ONNX Runtime overwrite each other. Run: python3 -m pip uninstall $other" >&2
  exit 1
fi
if ! numpy=$(python3 -c 'import cv2, numpy; print(numpy.__version__)' 2>/dev/null); then
  echo "python3 lacks the distribution's numpy or OpenCV. Run rosdep first; make a virtual environment with --system-site-packages" >&2
  exit 1
fi
# Outside a virtual environment everything goes to ~/.local, so no file of the distribution is touched.
python3 -c 'import sys; sys.exit(sys.prefix == sys.base_prefix)' || export PIP_USER=1 PIP_BREAK_SYSTEM_PACKAGES=1
python3 -m pip install -r "$here/common.txt" "numpy==$numpy"
# ONNX Runtime asks for numpy 1.21.6, and would replace Humble's 1.21.5, on which it runs.
python3 -m pip install --no-deps -r "$here/${1:-cpu}.txt"
if [ "${1:-cpu}" = gpu ]; then
  # The CUDA and cuDNN that this build names. A Jetson's names none, and uses JetPack's.
  python3 -c '
from importlib.metadata import requires
print(*(line.partition(";")[0] for line in requires("onnxruntime-gpu") if line.startswith("nvidia-")), sep="\n")' |
    xargs -r python3 -m pip install
fi
if [ -z "${PIP_USER:-}" ]; then
  site=$(python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  echo "ros2 and colcon run the system's Python. For them to find these packages: export PYTHONPATH=$site:\$PYTHONPATH"
fi
