#!/usr/bin/env bash
# Render the inspectors' pictures into DATA, then train the compared and the shipped ones in OUT.
#   models/make_inspectors.sh PHOTOS DATA OUT      DATA is from make_dataset.sh
set -euo pipefail
usage="usage: make_inspectors.sh PHOTOS DATA OUT"
photos=${1:?$usage} data=${2:?$usage} out=${3:?$usage}
render() {
  [ -d "$data/$1" ] || boxdet simulate "$data/$1" --format flaws --seed "$2" --count "$3" --faces "${@:4}" \
    --card "$photos/cardboard-textures" --backgrounds "$data/negatives.txt"
}
render flaws 11 5000 "$data"/{rack-warehouse,garage,loco,porch-fuyi,porch-fuyi,porch-fuyi}.txt
render flaws-val 12 300 "$data"/{rack-warehouse,garage}-val.txt

# train TASK NAME STEPS OPTION...
train() {
  names=$(paste -sd, "$data/flaws/$1/classes.txt")
  echo "{names: [$names], train: flaws/$1, val: flaws-val/$1}" >"$data/$1.yaml"
  [ -f "$out/$2/model.onnx" ] || boxdet train "$data/$1.yaml" --imgsz 224 --crop 160 --steps "$3" --out "$out/$2" "${@:4}" \
    $([ ! -f "$out/$2/last.safetensors" ] || echo --resume)
}
ship() {
  train "$1" "$1" "${@:2}"
  boxdet export "$out/$1" --half --out "$out/$1.safetensors"
  boxdet export "$out/$1.safetensors" --half --out "$out/$1.onnx"
}
for arch in merge-yolo yolo11n; do
  train damage $arch 2500 --arch $arch --backbone mobilenetv4_conv_small.e2400_r224_in1k
done
ship damage 5000 --init "$out/merge-yolo"
# This goes on from the foreign-objects of release 0.2.0, which had 7,000 steps.
git -C "$(dirname "$0")" show c70e65d:models/foreign-objects.safetensors >"$out/start.safetensors"
ship foreign-objects 3000 --init "$out/start.safetensors"
