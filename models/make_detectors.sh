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

# ship NAME OPTION...
ship() {
  boxdet train all.yaml --init "$out/$1.start.safetensors" --crop 320 --out "$out/$1" "${@:2}"
  boxdet export "$out/$1" --half --out "$out/$1.safetensors"
  boxdet export "$out/$1.safetensors" --half --data all.yaml --out "$out/$1.onnx"
}
for name in yolo-refb rew-yolo; do
  git -C "$here" show c70e65d:models/$name.safetensors >"$out/$name.start.safetensors"
done
ship yolo-refb --lr 0.0014 --steps 19000
PYTHONPATH=$here:${PYTHONPATH:-} python - "$out/yolo-refb.safetensors" "$out/rew-yolo.start.safetensors" <<PYTHON
import sys, train_detectors as t
t.save_weights(t.starting(sys.argv[2], t.open_checkpoint(sys.argv[1])), t.Path(sys.argv[2]))
PYTHON
ship rew-yolo --freeze --steps 7200

seq 301 312 | xargs -P "$(nproc)" -I SEED boxdet simulate seams-SEED --seed SEED --count 330 --format rgbd \
  --size 640x480 --faces rack-warehouse.txt garage.txt --card card.txt --backgrounds negatives.txt \
  --layout pallet tote wall table pallet belt pallet tote mixed heap table
python "$here/fit_seams.py" "$out/yolo-refb.onnx" "$out/seams.json" seams-*
