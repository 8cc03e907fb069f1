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
list rack-warehouse | awk 'NR % 2' >rack-warehouse.txt
list rack-warehouse-val >rack-warehouse-val.txt
mkdir -p loco/{images,labels}
while read -r name box; do
  cp "$photos/loco-unlabelled/images/loco-unlabelled_$name.jpg" "loco/images/$name.jpg" --no-preserve=mode
  echo "0 $box" >>"loco/labels/$name.txt"
done < <(grep -v '^#' "$here/loco-cartons.txt")
find loco/images -type f | LC_ALL=C sort | awk '{ print >(NR % 5 ? "loco.txt" : "loco-val.txt") }'

mkdir -p {porch-fuyi,loco}-outlined/{images,labels}
while read -r site photo label; do
  cp "$(grep -F "/$photo" $site.txt)" $site-outlined/images --no-preserve=mode
  echo "$label" >>"$site-outlined/labels/${photo%.*}.txt"
done < <(grep -v '^#' "$here/outlines.txt")

list cardboard-textures >card.txt

cat >data.yaml <<YAML
names: [box]
train: [rack-warehouse.txt, garage.txt, porch-fuyi-outlined, loco-outlined, negatives.txt]
val: [rack-warehouse-val.txt, garage-val.txt, porch-fuyi-val.txt, loco-val.txt, negatives-val.txt]
weights: {rack-warehouse.txt: 1.5, garage.txt: 3, porch-fuyi-outlined: 5, loco-outlined: 5, negatives.txt: 2}
incomplete: [rack-warehouse.txt, loco-outlined]
faces: [rack-warehouse.txt, garage.txt]
YAML
