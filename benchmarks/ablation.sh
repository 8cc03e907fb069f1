#!/usr/bin/env bash
# Train YOLO11n, YOLO-REFB and REW-YOLO on the same 16,000 windows, and score them on the validation photos.
#   benchmarks/ablation.sh DATA OUT [OPTIONS OF boxdet train]      DATA is from models/make_dataset.sh
set -euo pipefail
data=${1:?usage: ablation.sh DATA OUT} out=${2:?usage: ablation.sh DATA OUT}
for arch in rew-yolo yolo-refb yolo11n; do
  resume=$([ ! -e "$out/$arch/last.safetensors" ] || echo --resume)
  boxdet train "$data/data.yaml" --arch $arch --imgsz 256 --crop 160 --steps 2000 --out "$out/$arch" $resume "${@:3}"
  boxdet eval "$data/data.yaml" --model "$out/$arch" --fp32 --threads 1
done
