"""Plot how Llama's reading of the tokens improves over a run, on the development photos.

    python -m eval.learning_curve --coco DIR --work DIR --plot curve.png CHECKPOINT...

Questions are scored in batches, as in training, so a person's question counts only if
greedy decoding would give the commonest answer exactly. ``eval.people`` and ``mirage eval vhs`` measure ``answer``.
"""

from __future__ import annotations

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

import haystacks
from eval.coco import Photos, add_arguments, load_photos
from mirage import MirageModel
from mirage.losses import language
from mirage.losses.script import conversation
from mirage.readers.llama import NUMBER_HINT, SEEN_PROMPT, YES_NO_HINT
from mirage.training import int8
from mirage.training.data.views import Turn, read_photos

Asked = dict[tuple[int, ...], list[Turn]]  # by the rows that are shown
BATCH = 4


def questions(coco: Path, photos: Photos, count: int) -> dict[str, Asked]:
    rows = {path.name: row for row, path in enumerate(photos.index.paths) if path}
    sets: dict[str, Asked] = defaultdict(lambda: defaultdict(list))
    labels = haystacks.load_coco(coco, "val2017", lambda number: number % 3 == 0)
    for size in (1, 5):
        for one in haystacks.build(labels, size, questions=count, draw="paired"):
            shown = tuple(sorted(rows[Path(path).name] for path in (*one.needles, *one.distractors)))
            asked = SEEN_PROMPT.format(one.extra["target"]) if size == 1 else f"{one.text}\n{YES_NO_HINT}"
            sets[f"Single needle, N = {size}"][shown].append((asked, one.answer.capitalize()))
    files = coco / "annotations" / "instances_val2017.json", coco / "val2017"
    for photo in read_photos(*files, id_multiple=3, said=[coco / "questions" / "val2017.jsonl"])[0][: count // 2]:
        for question, answer in photo.asked:
            hint = YES_NO_HINT if answer in ("Yes", "No") else NUMBER_HINT if answer.isdigit() else None
            sets["People's questions"][rows[photo.path.name],].append(
                (f"{question}\n{hint}" if hint else question, answer)
            )
    return sets


@torch.no_grad()
def accuracy(model: MirageModel, photos: Photos, asked: Asked) -> float:
    backbone, llm, right = model.backbone, model.backbone.load_llm(), []
    projected = {row: backbone.project(photos.index.tokens(row)[None])[0] for row in set().union(*asked)}
    scripts = [conversation(llm.prompt, [projected[row] for row in rows], asked[rows], packed=True) for rows in asked]
    scripts.sort(key=lambda script: len(script.ids))
    for start in range(0, len(scripts), BATCH):
        right += language.score(llm, scripts[start : start + BATCH]).exact()
    return 100 * float(np.mean(right))


def plot(curve: dict[int, dict[str, float]], path: Path) -> None:
    axes = (figure := Figure(figsize=(5.5, 3.6), layout="constrained")).subplots()
    for name in curve[min(curve)]:
        axes.plot(sorted(curve), [curve[seen][name] for seen in sorted(curve)], marker="o", label=name)
    axes.set(xlabel="Samples seen, each with 8 to 16 questions", ylabel="Right, on development photos (%)")
    figure.legend(loc="outside upper center", frameon=False, ncols=2)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_arguments(parser)
    parser.add_argument("checkpoints", type=Path, nargs="+")
    parser.add_argument("--questions", type=int, default=400, help="of each size, and twice the photos asked about")
    parser.add_argument("--batch-size", type=int, default=4, help="of the run")
    parser.add_argument("--int8", action="store_true", help="multiply in 8 bits, as the recipe does")
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    model = MirageModel.from_pretrained(args.checkpoints[0])
    if args.int8:
        int8.round_layers(model.backbone.load_llm().llama)
    photos = load_photos(model, args.coco, args.work, "dev")
    sets = questions(args.coco, photos, args.questions)
    curve: dict[int, dict[str, float]] = {}
    for file in args.checkpoints:
        state = torch.load(file, weights_only=True)
        model.load_state_dict({k.removeprefix("model."): v for k, v in state["state_dict"].items()}, strict=False)
        seen = state["global_step"] * args.batch_size
        curve[seen] = {name: round(accuracy(model, photos, asked), 1) for name, asked in sets.items()}
        print(seen, curve[seen], flush=True)
    if args.plot:
        plot(curve, args.plot)


if __name__ == "__main__":
    main()
