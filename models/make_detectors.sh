#!/usr/bin/env bash
# Render frames into DATA, train both detectors on the CPU, and write their shipped files in OUT.
#   models/make_detectors.sh DATA OUT      DATA is from make_dataset.sh
# Both start from release 0.2.0, which reads colour alone. For a GPU, see train_detectors.py.
set -euo pipefail
here=$(dirname "$(realpath "$0")") folders=60
out=$(realpath -m "${2:?usage: make_detectors.sh DATA OUT}")
mkdir -p "$out" && cd "$1"

# Each folder has a lens of its own.
seq $folders | xargs -P "$(nproc)" -I SEED boxdet simulate rendered-SEED --seed SEED --count 540 --format rgbd \
  --size 512x384 --faces rack-warehouse.txt garage.txt --card card.txt --backgrounds negatives.txt \
  --layout tote table belt pallet wall heap room tote mixed table wall tote store belt floor pallet heap wall table \
  close tote conveyor doorstep tote pallet wall pallet mixed wall table tote
sed "s/^train: \[/&$(printf '%s, ' rendered-*)/" data.yaml >all.yaml

# ship NAME
ship() {
  boxdet export "$out/$1" --half --out "$out/$1.safetensors"
  boxdet export "$out/$1.safetensors" --half --data all.yaml --out "$out/$1.onnx"
}
for name in yolo-refb rew-yolo; do
  git -C "$here" show c70e65d:models/$name.safetensors >"$out/$name.start.safetensors"
done
boxdet train all.yaml --init "$out/yolo-refb.start.safetensors" --crop 320 --lr 0.0014 --steps 19000 --out "$out/yolo-refb"
ship yolo-refb
PYTHONPATH=$here:${PYTHONPATH:-} python - "$out/yolo-refb.safetensors" "$out/rew-yolo.start.safetensors" <<PYTHON
import sys, train_detectors as t
t.save_weights(t.starting(sys.argv[2], t.open_checkpoint(sys.argv[1])), t.Path(sys.argv[2]))
PYTHON
boxdet train all.yaml --init "$out/rew-yolo.start.safetensors" --crop 320 --freeze --steps 7200 --out "$out/rew-frozen"
boxdet train all.yaml --init "$out/rew-frozen" --crop 320 --batch 16 --lr 0.0013 --steps 4000 --out "$out/rew-yolo"
python - "$out" <<PYTHON
import pathlib, sys
from boxdet_ros.training.checkpoint import open_checkpoint, save_weights
network, first = (open_checkpoint(f"{sys.argv[1]}/{run}").network().requires_grad_(False) for run in ("rew-yolo", "rew-frozen"))
for own, other in zip(network.state_dict().values(), first.state_dict().values()):
    own.copy_(0.8 * own + 0.2 * other)
for branch in network.head.label:
    branch[-1].bias += 0.7
save_weights(network, pathlib.Path(sys.argv[1], "rew-yolo", "model.safetensors"))
PYTHON
ship rew-yolo

seq 301 312 | xargs -P "$(nproc)" -I SEED boxdet simulate seams-SEED --seed SEED --count 330 --format rgbd \
  --size 640x480 --faces rack-warehouse.txt garage.txt --card card.txt --backgrounds negatives.txt \
  --layout pallet tote wall table pallet belt pallet tote mixed heap table
python "$here/fit_seams.py" "$out/yolo-refb.onnx" "$out/seams.json" seams-*
