"""``mirage eval vhs``"""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from haystacks import Question, read_questions
from haystacks.files import PREFIX, size_label
from haystacks.wordings import read_wordings
from mirage.cli.eval import solvers
from mirage.cli.eval.common import evaluate
from mirage.cli.eval.flags import add_run
from mirage.cli.flags import add_output, positive, whole
from mirage.cli.haystacks import explained
from mirage.errors import InputError, NotFoundError
from mirage.evaluation.vhs import trials as vhs
from mirage.evaluation.vhs.export import export
from mirage.runtime.console import say

_OFFICIAL_TRACKS = ("single_needle/VHs_large", "multi_needle")  # VHs_small repeats some of the first's questions


def add_flags(parser: ArgumentParser) -> None:
    add_output(parser)
    parser.add_argument(
        "questions", nargs="+", metavar="QUESTIONS", help="visual_haystack_*.json files, their folder, or all of VHs_qa"
    )
    parser.add_argument("--coco", required=True, metavar="DIR", help="the folder that the questions' paths start from")
    parser.add_argument("--sizes", nargs="+", type=positive, metavar="N", help="only the files of these sizes")
    parser.add_argument(
        "--limit", type=positive, metavar="COUNT", help="only so many of each file, with its share of yeses"
    )
    parser.add_argument("--seed", type=whole, default=0, help="for the order of the images (default: 0)")
    parser.add_argument(
        "--max-new-tokens", type=positive, default=256, metavar="N", help="longest reply (default: 256)"
    )
    parser.add_argument("--export", metavar="DIR", help="also write the result files of the authors' toolkit")
    experiment = parser.add_argument_group("other experiments").add_mutually_exclusive_group()
    for name, summary in {
        "needles-only": "leave out the distractors",
        "sweep": "put the needle at each tenth of the haystack",
        "text-needle": "the easy control: ask for a word written onto the needle",
    }.items():
        experiment.add_argument(f"--{name}", dest="experiment", action="store_const", const=name, help=summary)
    experiment.add_argument("--wordings", metavar="FILE", help="ask each question in every wording of this file")
    add_run(parser)


def run(args: Namespace) -> None:
    experiment = "wordings" if args.wordings else args.experiment or "standard"
    if args.export and (experiment in ("wordings", "text-needle") or args.shard != (1, 1)):
        raise InputError("--export needs the whole of a run that the authors' toolkit has. Leave it out here.")
    solvers.check(args)
    root = Path(os.path.abspath(os.path.expanduser(args.coco)))
    with explained():
        trials = list(vhs.shuffled(_question_sets(args), args.seed, args.limit))
        vhs.check_images(trials, root)
        if seen := sum(any(path.startswith("train2017/") for path in trial.question.needles) for trial in trials):
            say(
                f"{seen:,} of the {len(trials):,} questions have a needle from train2017. A model that trained on that "
                "split, as mirage-small did on part of it, may have seen them. `mirage haystacks stage` avoids that."
            )
        trials = _varied(args, experiment, trials, root)
        paths = vhs.named_paths([trial.question for trial in trials])
        files = {path: os.path.normpath(os.path.join(root, path)) for path in paths}
        samples = [vhs.as_sample(trial, experiment, files, args.max_new_tokens) for trial in trials]
        classes = {name for trial in trials if trial.meaning for name in (trial.meaning.anchor, trial.meaning.target)}
        settings = {
            "experiment": experiment,
            "coco": str(root),
            "seed": args.seed,
            "max_new_tokens": args.max_new_tokens,
        }
        finished = evaluate(args, samples, settings, files.values(), classes=sorted(classes))
        if finished and args.export:
            export(finished, trials, Path(args.export).expanduser())
            say(f"Wrote the authors' result files to {args.export}.")


def _varied(args: Namespace, experiment: str, trials: list[vhs.Trial], root: Path) -> list[vhs.Trial]:
    match experiment:
        case "needles-only":
            return list(vhs.needles_only(trials))
        case "sweep":
            return list(vhs.swept(trials))
        case "text-needle":
            return list(vhs.with_text_needle(trials, root, solvers.cache_folder(args) / "text-needles", args.seed))
        case "wordings":
            return list(vhs.reworded(trials, read_wordings(Path(args.wordings).expanduser())))
    return trials


def _question_sets(args: Namespace) -> list[tuple[str, list[Question]]]:
    """Each file's label and questions, smallest haystacks first."""
    paths = dict.fromkeys(path for name in args.questions for path in _question_files(Path(name).expanduser()))
    labelled = [(path.stem.removeprefix(PREFIX), path) for path in paths]
    if args.sizes:  # by name, which spares reading the largest files
        labels = [label for label, _ in labelled]
        if absent := [size for size in args.sizes if not {str(size), size_label(size)} & set(labels)]:
            raise InputError(f"No question file is named for N = {absent[0]}. There are: {', '.join(labels)}.")
        wanted = {label for size in args.sizes for label in (str(size), size_label(size))}
        labelled = [(label, path) for label, path in labelled if label in wanted]
    sets = [(label, read_questions(path)) for label, path in labelled]
    return sorted(sets, key=lambda one: one[1][0].size)


def _question_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    for folders in (["."], _OFFICIAL_TRACKS):
        if found := sorted(file for folder in folders for file in (path / folder).glob(f"{PREFIX}*.json")):
            return found
    below = sorted({str(file.parent) for depth in ("*", "*/*") for file in path.glob(f"{depth}/{PREFIX}*.json")})
    fix = f"Give one of: {', '.join(below)}." if below else "Make some with `mirage haystacks build`."
    raise NotFoundError(f"{path} holds no {PREFIX}*.json files. {fix}")
