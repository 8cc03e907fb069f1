#!/usr/bin/env bash
# Render the inspectors' pictures into DATA, then train the compared and the shipped ones in OUT.
#   models/make_inspectors.sh PHOTOS DATA OUT      DATA is from make_dataset.sh
set -euo pipefail
usage="usage: make_inspectors.sh PHOTOS DATA OUT"
photos=${1:?$usage} data=${2:?$usage} out=${3:?$usage}
render() {
  [ -d "$data/$1" ] || boxdet simulate "$data/$1" --format flaws --seed "$2" --count "$3" --faces "${@:4}" \
    --card "$photos/cardboard-textures" --backgrounds "$data/${backgrounds:-negatives}.txt"
}
render flaws 11 16000 "$data"/{rack-warehouse,garage,loco,porch-fuyi,porch-fuyi,porch-fuyi}.txt
render flaws-val 12 600 "$data"/{rack-warehouse,garage}-val.txt
backgrounds=negatives-val render flaws-test 13 2000 "$data"/{rack-warehouse,garage}-val.txt

# train TASK NAME STEPS OPTION...
train() {
  names=$(paste -sd, "$data/flaws/$1/classes.txt")
  echo "{names: [$names], train: flaws/$1, val: flaws-val/$1}" >"$data/$1.yaml"
  [ -f "$out/$2/model.onnx" ] || boxdet train "$data/$1.yaml" --imgsz 224 --crop 160 --batch 16 --lr 0.0015 --steps "$3" --out "$out/$2" "${@:4}" \
    $([ ! -f "$out/$2/last.safetensors" ] || echo --resume)
}
# They start from the inspectors of release 0.5.0, which had about 10,000 steps each.
mkdir -p "$out"
for task in damage foreign-objects; do
  git -C "$(dirname "$0")" show 227745a:models/$task.safetensors >"$out/$task.start.safetensors"
done
for arch in merge-yolo yolo11n; do
  train damage $arch 4000 --arch $arch --init "$out/damage.start.safetensors"
done
train foreign-objects yolo11n-fod 4000 --init "$out/foreign-objects.start.safetensors"

# ship RUN NAME
ship() {
  boxdet export "$out/$1" --half --out "$out/$2.safetensors"
  boxdet export "$out/$2.safetensors" --half --out "$out/$2.onnx"
}
ship merge-yolo damage
ship yolo11n-fod foreign-objects
