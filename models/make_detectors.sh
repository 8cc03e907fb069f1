#!/usr/bin/env bash
# Train yolo-refb, and write its shipped files in OUT.
#   models/make_detectors.sh DATA OUT [START]      DATA is from make_dataset.sh
# START is the checkpoint to begin from: by default that of release 0.2.0, which reads colour alone.
set -euo pipefail
data=${1:?usage: make_detectors.sh DATA OUT [START]} out=${2:?usage: make_detectors.sh DATA OUT [START]}
start=${3:-$out/start.safetensors}
mkdir -p "$out"
[ $# -gt 2 ] || git -C "$(dirname "$0")" show c70e65d:models/yolo-refb.safetensors >"$start"
boxdet train "$data/data.yaml" --init "$start" --crop 320 --lr 0.002 --steps 13000 --out "$out/run"
boxdet export "$out/run" --half --out "$out/yolo-refb.safetensors"
boxdet export "$out/yolo-refb.safetensors" --half --data "$data/data.yaml" --out "$out/yolo-refb.onnx"
