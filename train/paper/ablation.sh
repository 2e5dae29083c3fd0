#!/bin/sh
# The paper's compressor ablation: all four stages with one compressor, into runs/paper-COMPRESSOR.
#   train/paper/ablation.sh qformer|max_pool|average|none [flags for every stage, such as --config train/ddp.yaml]
set -eu
compressor=${1:?Give a compressor: qformer, max_pool, average or none}
shift
runs=runs/paper-$compressor
start="--model.config.compressor=$compressor"
if [ "$compressor" = none ]; then  # 576 tokens an image need longer sequences
    start="$start --model.max_tokens=800 --model.config.paper.context=8192"
fi
for stage in 1-align 2-describe 3-retrieve 4-cotrain; do
    # shellcheck disable=SC2086  # $start may hold several flags
    mirage train --config "$(dirname "$0")/$stage.yaml" $start \
        --model.export="$runs/$stage/model" --trainer.default_root_dir="$runs/$stage" "$@"
    start="--model.start=$runs/$stage/model"
done
