#!/usr/bin/env bash
# Our RetVQA-style questions, put to MIRAGE and to a plain VLM that is shown MIRAGE's matches, no image, or every image.
#
#     eval/retvqa.sh COCO OUT [flags of `python -m eval.retvqa`, such as --questions 60 or --part dev]
#
# SIZES and ROWS choose among the runs, and LIMIT asks a fair sample. Running it again resumes it.
set -euo pipefail
if [ $# -lt 2 ]; then
    echo "usage: $0 COCO OUT [flags of 'python -m eval.retvqa']" >&2
    exit 2
fi
coco=$1 out=$2 python=${PYTHON:-python}
shift 2

# One view of each photo, without which 100 would not fit in the context. Replies are held to Yes and No.
vlm=(--solver transformers --model HuggingFaceTB/SmolVLM-500M-Instruct --dtype "${DTYPE:-bfloat16}" --choices Yes No
    --option do_image_splitting=false --option 'size={"longest_edge": 512}')

for size in ${SIZES:-2 10 100}; do
    "$python" -m eval.retvqa --coco "$coco" --size "$size" --out "$out/sets/$size" "$@"
    for row in ${ROWS:-mirage matches language every-image}; do
        case $row in
            mirage) solver=(--index "$out/index") ;;
            matches) solver=("${vlm[@]}" --baseline matches --index "$out/index") ;;
            language) solver=("${vlm[@]}" --baseline language) ;;
            every-image) solver=("${vlm[@]}") ;;
            *) echo "ROWS may hold mirage, matches, language and every-image, not $row." >&2 && exit 2 ;;
        esac
        "$python" -m mirage eval vqa retvqa "$out/sets/$size/retvqa_test_mirage.json" --images "$coco" \
            --annotations "$out/sets/$size/annotations.json" --out "$out/runs/$row-$size" --name "$row, N = $size" \
            ${LIMIT:+--limit "$LIMIT"} "${solver[@]}"
    done
done
"$python" -m mirage report "$out/runs" --out "$out/report"
