#!/usr/bin/env bash
# Remakes checkpoints/mirage-small. Run it from the repository's root, with ./coco a link to the COCO folder and with
# WordNet 3 installed. Features take 17 GB in runs/. A stopped run keeps its captions and features.
set -euo pipefail

python -m train.small.words --coco coco --wordnet "${WORDNET:-/usr/share/wordnet}" --out runs/small
python -m train.small.captions --coco coco --out runs/small/captions.json
for stage in 1-retrieve 2-words 3-cotrain; do
    mirage train --config "train/small/$stage.yaml" "$@"
done
python -m train.small.calibrate --coco coco --work runs/small/work --start runs/small/3-cotrain --out checkpoints/mirage-small
mirage train --config train/small/planner.yaml --model.export checkpoints/mirage-small/planner "$@"
