#!/usr/bin/env bash
# Train yolo-refb and rew-yolo, and write their shipped files in OUT.
#   models/make_detectors.sh DATA OUT      DATA is from make_dataset.sh
set -euo pipefail
data=${1:?usage: make_detectors.sh DATA OUT} out=${2:?usage: make_detectors.sh DATA OUT}
boxdet train "$data/data.yaml" --backbone mobilenetv4_conv_small.e2400_r224_in1k --rotated --crop 320 --lr 0.001 \
  --steps 31000 --out "$out/first"
boxdet train "$data/finish.yaml" --init "$out/first" --crop 320 --lr 0.0005 --steps 5000 --seed 1 --out "$out/yolo-refb"
boxdet train "$data/finish.yaml" --init "$out/yolo-refb" --arch rew-yolo --freeze --crop 352 --steps 8000 --out "$out/rew-yolo"
for name in yolo-refb rew-yolo; do
  boxdet export "$out/$name" --half --out "$out/$name.safetensors"
  boxdet export "$out/$name.safetensors" --half --data "$data/finish.yaml" --out "$out/$name.onnx"
done
