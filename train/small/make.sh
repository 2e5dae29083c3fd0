#!/usr/bin/env bash
# Remakes checkpoints/mirage-small, planner apart. Run it from the repository's root, with ./coco a link to the COCO
# folder and with WordNet 3 installed. A stopped run keeps its features.
#   train/small/make.sh        as shipped: about three hours of one core, and an hour and a half of two
#   train/small/make.sh gpu    a larger run, on one GPU
set -euo pipefail

larger=${1:+yes}
python -m train.small.words --coco coco --wordnet "${WORDNET:-/usr/share/wordnet}" --out runs/small --nouns "$([ "$larger" ] && echo 6000 || echo 1000)"
[ -z "$larger" ] || python -m train.small.captions --coco coco --out runs/small/captions.json
for stage in 1-retrieve 2-words 3-cotrain; do
    mirage train --config "train/small/$stage.yaml" ${larger:+--config "train/small/gpu/$stage.yaml"}
done
mirage calibrate --coco coco --part 0/3 --model runs/small/3-cotrain --out runs/small/calibrated
python -m train.small.lexicon --coco coco --model runs/small/calibrated --out runs/small/lexicon
mirage train --config train/small/4-read.yaml ${larger:+--config train/small/gpu/4-read.yaml}
mirage train --config train/small/4-read.yaml --config train/small/4-read-more.yaml ${larger:+--config train/small/gpu/4-read.yaml}
mirage train --config train/small/5-rerank.yaml
mirage calibrate --coco coco --part 0/3 --model runs/small/5-rerank --out runs/small/fitted --crops 1500 --glances 300 --looks 0
python -m train.small.heads --coco coco --wordnet "${WORDNET:-/usr/share/wordnet}" --model runs/small/fitted --out runs/small/model
[ -z "$larger" ] || mirage train --config train/small/6-distil.yaml --model.start runs/small/model
