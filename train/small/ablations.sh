#!/usr/bin/env bash
# The paper's two ablations, at the default model's size. Run it as make.sh, after that has made runs/small/2-words.
set -euo pipefail

train() { mirage train --config "train/small/$1.yaml" --model.export "runs/small/$2" --trainer.default_root_dir "runs/small/logs/$2" "${@:3}"; }
for compressor in max_pool average; do
    train 1-retrieve "$compressor" --model.config.compressor "$compressor" --model.grounding null
done
train 3-cotrain co-trained --model.int8_llama true
train 3-cotrain frozen --model.int8_llama true --model.train_retriever false
python -m eval.open_vocabulary --coco coco --work runs/work --models runs/small/{1-retrieve,max_pool,average,co-trained,frozen}
