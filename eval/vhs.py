"""The official Visual Haystacks questions, staged on the test photos: accuracy, time and peak memory by N.

    python -m eval.vhs --questions VHS_QA --coco COCO --work WORK --out OUT [flags of `mirage eval vhs`]

Needles are test photos, and so are the distractors while those suffice. Beyond that the distractors are all of val2017
and train2017, which the model has trained on, and then mirrored copies. Running it again resumes it, and may raise
--limit. A new --out with the same --work asks everything again and encodes nothing.
"""

import subprocess
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median

import numpy as np
from PIL import Image, ImageOps

import haystacks
from haystacks import Photos, Question
from haystacks.files import PREFIX, size_label
from haystacks.pool import Pool
from mirage.evaluation.log import read_run
from mirage.evaluation.statistics import bootstrap

# Files of other sizes ask the same questions, or with several needles others like them.
OFFICIAL = {"single": f"single_needle/VHs_large/{PREFIX}oracle.json", "multi": f"multi_needle/{PREFIX}10.json"}
SMALLEST = {"single": 1, "multi": 5}
SPLITS = ("val2017", "train2017")
COLUMNS = (
    *("Needles", "N", "Questions", "Accuracy", "A needle is first", "Distractors: hold the target", "trained on"),
    *("mirrored", "Median seconds", "Peak MB"),
)


def shortfall(pool: Pool, size: int) -> int:
    """How many distractors the commonest anchor lacks, beside one needle."""
    return size - 1 - int((~pool.holds[:, pool.things]).sum(axis=0).min())


def distractors_for(size: int, test: Photos, folder: Path) -> list[Photos]:
    """What the test photos need beside them. Mirrored copies are written to ``folder``, of unseen photos first."""
    if shortfall(Pool.of(test, []), size) <= 0:
        return []
    splits = [haystacks.load_coco(folder, split) for split in SPLITS]
    pool = Pool.of(test, splits)
    # [copies, anchors]: the distractors that there are with none, one, two and more of the photos mirrored.
    lacks = ~pool.holds[:, pool.things]
    free = lacks.sum(axis=0) + np.cumsum(np.vstack([np.zeros_like(lacks[0]), lacks]), axis=0)
    count = int(np.searchsorted(free.min(axis=1), size - 1))  # all, if even they are too few; staging then says so
    paths = [f"mirrored/{path}" for path in pool.paths[:count]]
    for original, path in zip(pool.paths, paths, strict=False):
        if not (copy := folder / path).exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            with Image.open(folder / original) as photo:
                ImageOps.mirror(photo.convert("RGB")).save(folder / "draft", "JPEG", quality=90)
            (folder / "draft").replace(copy)
    return [*splits, Photos(paths, test.classes, pool.holds[:count])]


def linked(coco: Path, folder: Path) -> Path:
    """A COCO folder that we may add to."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("annotations", *SPLITS):
        if not (folder / name).is_symlink():
            (folder / name).symlink_to((coco / name).resolve(strict=True), target_is_directory=True)
        if (folder / name).resolve() != (coco / name).resolve():
            raise SystemExit(f"{folder} was made from another --coco. Give a new --work.")
    return folder


def mirage(*arguments: object) -> None:
    """In a process of its own, so that the peak memory is that of this work alone."""
    command = [sys.executable, "-m", "mirage", *map(str, arguments)]
    if status := subprocess.run(command, stdout=subprocess.DEVNULL).returncode:
        raise SystemExit(status)


def make_up(questions: Sequence[Question], pool: Pool) -> list[str]:
    """The shares of the distractors that hold the target, that the model has trained on, and that are copies."""
    if not (paths := [path for question in questions for path in question.distractors]):
        return [""] * 3
    rows = {path: row for row, path in enumerate(pool.paths)}
    holds = [
        pool.holds[[rows[path] for path in one.distractors], pool.own.classes.index(one.meaning.target)]
        for one in questions
        if one.meaning
    ]
    shares = [fmean(part in path for path in paths) for part in ("train2017/", "mirrored/")]
    return [f"{share:.0%}" for share in (np.concatenate(holds).mean(), *shares)]


def row(track: str, run: Path, questions: Sequence[Question], pool: Pool) -> list[str]:
    records = read_run(run).records
    asked = [questions[int(record.id.rpartition("/")[2])] for record in records]
    accuracy = bootstrap([haystacks.is_correct(record.reply, record.truth) for record in records])
    first = fmean(any(at in one.facts["positions"] for at in (one.retrieved or [])[:1]) for one in records)
    return [
        *(track, f"{questions[0].size:,}", f"{len(records):,}", str(accuracy), f"{first:.0%}"),
        *make_up(asked, pool),
        f"{median(record.seconds for record in records):.2f}",
        f"{max(record.peak_mb or 0 for record in records):,.0f}",
    ]


def measure(args: Namespace, flags: Sequence[str]) -> list[list[str]]:
    official = {track: haystacks.read_questions(args.questions / OFFICIAL[track]) for track in args.tracks}
    folder, index = linked(args.coco, args.work.absolute() / "photos"), args.work / "index"
    test = haystacks.load_coco(folder, "val2017", lambda number: number % 3 != 0)
    rows = []
    for wanted in sorted(args.sizes):
        others = distractors_for(wanted, test, folder)
        pool = Pool.of(test, others)
        # Apart from the questions, or the encoding would count towards their memory.
        parts = sorted({folder / path.partition("/")[0] for path in pool.paths})
        mirage("index", *parts, "--out", index, "--no-ocr", "--model", args.model, *["--add"] * index.exists())
        for track in args.tracks:
            size = max(wanted, SMALLEST[track])
            questions = haystacks.stage(official[track], test, size, distractors=others)
            file = args.out / "questions" / track / f"{PREFIX}{size_label(size)}.json"
            run = args.out / "runs" / f"{track}-{size}"
            haystacks.write_questions(questions, file)
            mirage("eval", "vhs", file, "--coco", folder, "--index", index, "--out", run, "--model", args.model, *flags)
            rows.append(row(track, run, questions, pool))
    return sorted(rows, key=lambda cells: args.tracks.index(cells[0]))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = ArgumentParser(description=__doc__, formatter_class=RawDescriptionHelpFormatter, allow_abbrev=False)
    parser.add_argument("--questions", type=Path, required=True, help="the official files' folder, VHs_qa")
    parser.add_argument("--coco", type=Path, required=True, help="holds train2017, val2017 and annotations")
    parser.add_argument("--work", type=Path, required=True, help="where the index and the mirrored copies are kept")
    parser.add_argument("--out", type=Path, required=True, help="where the questions and the runs go")
    parser.add_argument("--model", default="mirage-small")
    parser.add_argument("--tracks", nargs="+", choices=list(OFFICIAL), default=list(OFFICIAL))
    parser.add_argument(
        "--sizes", nargs="+", type=int, default=[1, 10, 100, 1000, 10_000], help="with several needles, 5 at least"
    )
    try:
        rows = measure(*parser.parse_known_args(arguments))
    except (haystacks.HaystackError, OSError) as error:
        raise SystemExit(str(error)) from error
    for cells in (COLUMNS, ["---"] * len(COLUMNS), *rows):
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
