#!/usr/bin/env bash
# Build the training set of the shipped model in WORK, from the photo collections listed in yolo-refb.md.
#   models/make_dataset.sh PHOTOS WORK
set -euo pipefail
photos=$(realpath "${1:?usage: make_dataset.sh PHOTOS WORK}")
here=$(dirname "$(realpath "$0")")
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
mkdir -p loco/{images,labels}
while read -r name box; do
  cp "$photos/loco-unlabelled/images/loco-unlabelled_$name.jpg" "loco/images/$name.jpg" --no-preserve=mode
  echo "0 $box" >>"loco/labels/$name.txt"
done < <(grep -v '^#' "$here/loco-cartons.txt")
find loco/images -type f | LC_ALL=C sort | awk '{ print >(NR % 5 ? "loco.txt" : "loco-val.txt") }'

render() {
  boxdet simulate "$1" --seed "$2" --count "$3" --format yolo-seg --size 560x420 \
    --layout pallet mixed store conveyor doorstep floor close wall pallet store mixed conveyor doorstep \
    --faces rack-warehouse.txt garage.txt --card "$photos/cardboard-textures" --backgrounds negatives.txt
}
render rendered-a 1 5000 &
render rendered-b 2 5000
wait $!
render rendered-val 3 130
boxdet simulate rendered-c --seed 4 --count 2000 --format yolo-seg --size 560x420 --layout conveyor close pallet floor wall mixed \
  --faces "$photos/retail-objects" garage.txt --card "$photos/cardboard-textures" --backgrounds negatives.txt

cat >data.yaml <<YAML
names: [box]
train: [rendered-a, rendered-b, rack-warehouse.txt, garage.txt, porch-fuyi.txt, loco.txt, negatives.txt]
val: [rendered-val, rack-warehouse-val.txt, garage-val.txt, porch-fuyi-val.txt, loco-val.txt, negatives-val.txt]
weights: {rack-warehouse.txt: 1.8, garage.txt: 6, porch-fuyi.txt: 10, loco.txt: 10, negatives.txt: 2.3}
incomplete: [rack-warehouse.txt, loco.txt]
faces: [rack-warehouse.txt, garage.txt]
YAML
# The last stage adds retail print, and shows carton-free photos more often.
sed 's/^train: \[/&rendered-c, /; s/^weights: {/&rendered-c: 2, /; s/negatives.txt: 2.3/negatives.txt: 14/' data.yaml >finish.yaml
