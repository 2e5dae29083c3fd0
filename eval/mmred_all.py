"""Scan all 9,600 published MMReD questions, and longer ones, from pictures.

    python -m eval.mmred_all --work DIR && mirage report DIR/runs/* --out report

The set has 306,000 frames, but only 7,776 states. Here each state is drawn and encoded once, under a step number
picked at random, which a scan does not use. `mirage eval mmred` encodes every frame with its own.
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from pathlib import Path
from random import Random

import mmred_env
from mirage import MirageModel
from mirage.evaluation.log import Header
from mirage.evaluation.mmred.questions import Asking, questions
from mirage.evaluation.runner import run_samples
from mirage.evaluation.solver import Query
from mirage.evaluation.solvers.mirage_model import MirageSolver

Files = dict[tuple[str, ...], str]
LONGER, NOISE = (256, 512, 1024), 0.05
ASKING = Asking(
    pictures=True, bare=True, reasoning=False, constrained=False, shots=0, noise=0, max_new_tokens=50, temperature=0
)


def draw_states(folder: Path) -> Files:
    folder.mkdir(parents=True, exist_ok=True)
    files: Files = {}
    for number, state in enumerate(product(mmred_env.ROOMS, repeat=len(mmred_env.PEOPLE))):
        if not (file := folder / f"{number}.png").exists():
            mmred_env.render(state, Random(number).randint(1, 128)).save(file, compress_level=1)
        files[state] = str(file.absolute())
    return files


def query(sample: mmred_env.Sample, files: Files, noise: float) -> Query:
    shown = mmred_env.add_noise(sample, noise) if noise else sample
    return Query(sample.question, [files[state] for state in shown.states], max_new_tokens=ASKING.max_new_tokens)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True, help="keeps the pictures, their index and the runs")
    parser.add_argument("--planner", help="in place of the model's own. It gets only some of the published questions")
    parser.add_argument("--per-task", type=int, default=10, help="of those, the longer ones, and the ones with noise")
    args = parser.parse_args()
    files = draw_states(args.work / "states")
    model = MirageModel.from_pretrained("mirage-small-mmred", planner=args.planner)
    name = "mirage-small-mmred" + (f" + {Path(args.planner).name}" if args.planner else "")
    solver = MirageSolver(model, (args.work / "index").absolute(), {"strategy": "scan"})

    def run(title: str, samples: Sequence[mmred_env.Sample], noise: float = 0, per_task: int | None = None) -> None:
        asking, by_id = replace(ASKING, noise=noise), {sample.qid: sample for sample in samples}
        asked = [
            replace(one, query=partial(query, by_id[one.id], files, noise))
            for one in questions(samples, asking, per_task)
        ]
        called = f"{name} noise={noise}" if noise else name
        header = Header(
            benchmark="mmred", name=called, settings={"set": title, **asdict(asking)}, solver={"model": name}
        )
        run_samples(args.work / "runs" / f"{called} {title}", header, asked, lambda: solver, files=files.values())

    published = mmred_env.published_test_set()
    run("published", published, per_task=args.per_task if args.planner else None)
    if not args.planner:
        run("longer", mmred_env.generate(LONGER, args.per_task, wording=1))
        run("published", published, NOISE, args.per_task)


if __name__ == "__main__":
    main()
