#!/usr/bin/env bash
# The paper's model on one GPU, over the official Visual Haystacks files from N = 1 to 10,000.
#
#     eval/vhs_paper.sh VHS_QA COCO OUT [flags of `mirage eval vhs`, such as --quantize 4bit or --limit 100]
#
# VHS_QA is the unpacked data set tsunghanwu/visual_haystacks. Running it again resumes it.
set -euo pipefail
if [ $# -lt 3 ]; then
    echo "usage: $0 VHS_QA COCO OUT [flags of 'mirage eval vhs']" >&2
    exit 2
fi
questions=$1 coco=$2 out=$3
shift 3

# The authors' settings: k is the most needles that the track has. Both tracks share one index.
track() {
    "${PYTHON:-python}" -m mirage eval vhs "$questions/$2" --coco "$coco" --out "$out/$1" --index "$out/index" \
        --model tsunghanwu/mirage-llama3.1-8.3B --device cuda --max-new-tokens 512 \
        --option strategy=retrieve -k "$3" "${@:4}"
}
track single-needle single_needle/VHs_large 1 "$@"
track multi-needle multi_needle 3 "$@"
