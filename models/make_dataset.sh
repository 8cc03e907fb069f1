#!/usr/bin/env bash
# Build the training set of the shipped model in WORK, from the photo collections listed in yolo-refb.md.
#   models/make_dataset.sh PHOTOS WORK
set -euo pipefail
photos=$(realpath "${1:?usage: make_dataset.sh PHOTOS WORK}")
mkdir -p "${2:?usage: make_dataset.sh PHOTOS WORK}" && cd "$2"

list() { for site in "$@"; do find "$photos/$site/images" -type f | LC_ALL=C sort; done; }
# Neighbouring photos of a site look alike, so its last ones are held out together.
for site in garage porch-fuyi; do
  list $site | head -n -14 >$site.txt
  list $site | tail -n 14 >$site-val.txt
done
list {loco,openimages,robot-lab}-negatives | awk 'NR % 6' >negatives.txt
list {loco,openimages,robot-lab}-negatives | awk '!(NR % 6)' >negatives-val.txt
list rack-warehouse >rack-warehouse.txt
list rack-warehouse-val >rack-warehouse-val.txt

render() {
  boxdet simulate "$1" --seed "$2" --count "$3" --format yolo --size 560x420 \
    --layout pallet mixed conveyor floor close wall pallet conveyor mixed conveyor close \
    --faces rack-warehouse.txt garage.txt --card "$photos/cardboard-textures" --backgrounds negatives.txt
}
render rendered-a 1 4500 &
render rendered-b 2 4500
wait $!
render rendered-val 3 90

cat >data.yaml <<YAML
names: [box]
train: [rendered-a, rendered-b, rack-warehouse.txt, garage.txt, porch-fuyi.txt, negatives.txt]
val: [rendered-val, rack-warehouse-val.txt, garage-val.txt, porch-fuyi-val.txt, negatives-val.txt]
weights: {rack-warehouse.txt: 1.5, garage.txt: 7, porch-fuyi.txt: 10, negatives.txt: 2}
incomplete: [rack-warehouse.txt]
YAML
