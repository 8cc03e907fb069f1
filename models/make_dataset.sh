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

for site in porch-fuyi loco; do python "$here/make_outlines.py" $site.txt $site-outlined; done

# Each folder has a lens of its own.
seq 1 "${FOLDERS:-16}" | xargs -P "$(nproc)" -I SEED boxdet simulate rendered-SEED --seed SEED --count 540 --format rgbd \
  --size 512x384 --faces rack-warehouse.txt garage.txt --card "$photos/cardboard-textures" --backgrounds negatives.txt \
  --layout tote table belt pallet heap room tote mixed table tote store belt floor heap wall table close tote conveyor \
  doorstep tote pallet pallet mixed wall room conveyor

# Photos make up a quarter of what is shown.
weight() { awk "BEGIN { print $1 * ${FOLDERS:-16} / 11 }"; }
cat >data.yaml <<YAML
names: [box]
train: [$(printf '%s, ' rendered-*)rack-warehouse.txt, garage.txt, porch-fuyi-outlined, loco-outlined, negatives.txt]
val: [rack-warehouse-val.txt, garage-val.txt, porch-fuyi-val.txt, loco-val.txt, negatives-val.txt]
weights:
  rack-warehouse.txt: $(weight 0.5)
  garage.txt: $(weight 2.5)
  porch-fuyi-outlined: $(weight 5)
  loco-outlined: $(weight 4)
  negatives.txt: $(weight 2)
incomplete: [rack-warehouse.txt, loco-outlined]
faces: [rack-warehouse.txt, garage.txt]
YAML
