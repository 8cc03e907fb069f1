#!/usr/bin/env bash
# Print every table of docs/performance.md. Run it on an idle machine, after:
#   pip install '.[train,view]' ultralytics
set -euo pipefail
cd "$(dirname "$(realpath "$0")")/.."
python benchmarks/speed.py
python benchmarks/commands.py
test/ros_env/run python benchmarks/live.py
