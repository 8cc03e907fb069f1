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
render flaws 11 3000 "$data"/{rack-warehouse,garage,loco}.txt
render flaws-val 12 200 "$data"/{rack-warehouse,garage}-val.txt

train() {
  names=$(paste -sd, "$data/flaws/$1/classes.txt")
  echo "{names: [$names], train: flaws/$1, val: flaws-val/$1}" >"$data/$1.yaml"
  boxdet train "$data/$1.yaml" --arch "$2" --backbone mobilenetv4_conv_small.e2400_r224_in1k --imgsz 224 --crop 160 \
    --steps "$3" --out "$out/$1-$2-$3"
}
train damage merge-yolo 2500
train damage yolo11n 2500
train foreign-objects yolo11n-fod 2500
train foreign-objects yolo11n 2500

ship() {
  train "$@"
  boxdet export "$out/$1-$2-$3" --half --out "$out/$1.safetensors"
  boxdet export "$out/$1.safetensors" --half --out "$out/$1.onnx"
}
ship damage yolo11n 8000
ship foreign-objects yolo11n-fod 7000
