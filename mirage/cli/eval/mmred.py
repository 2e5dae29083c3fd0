from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from mirage.cli.eval import solvers
from mirage.cli.eval.common import evaluate
from mirage.errors import InputError
from mirage.evaluation.mmred_questions import Asking, questions
from mmred_env import MMReDError
from mmred_env.selection import select


def run(args: Namespace) -> None:
    asking = _asking(args)
    try:
        samples = questions(select(args.data, args.lengths, args.tasks), asking, args.per_task)
    except MMReDError as error:
        raise InputError(str(error)) from error
    args.name = args.name or _default_name(args, asking)
    evaluate(args, samples, {"set": Path(args.data).absolute().name if args.data else "published", **asdict(asking)})


def _asking(args: Namespace) -> Asking:
    mirage, reasoning = args.solver == "mirage", args.prompt == "reasoning"
    if args.solver == "detector" or args.baseline in ("captions", "clip"):
        raise InputError("The detector and the captions and clip baselines are for photos. Choose another solver.")
    if mirage and (args.input == "text" or reasoning or args.shots or args.temperature):
        raise InputError(
            "MIRAGE is given the pictures and the question alone. For text, --prompt reasoning, --shots or "
            "--temperature, use --solver transformers or endpoint."
        )
    # A scan must find the type of the answer in the question itself, and "auto" may choose to scan.
    may_scan = mirage and dict(args.option).get("strategy") not in ("retrieve", "all")
    return Asking(
        pictures=args.input == "pictures" or mirage or bool(args.baseline),  # "language" then takes them away
        bare=mirage,
        reasoning=reasoning,
        constrained=not (args.unconstrained or reasoning or may_scan),
        shots=args.shots,
        noise=args.noise,
        max_new_tokens=args.max_new_tokens or (2048 if reasoning else 50),
        temperature=(0.7 if reasoning else 0.0) if args.temperature is None else args.temperature,
    )


def _default_name(args: Namespace, asking: Asking) -> str:
    marks = {
        "pictures": asking.pictures and not asking.bare and not args.baseline,
        "reasoning": asking.reasoning,
        "unconstrained": args.unconstrained,
        f"{asking.shots}-shot": asking.shots,
        f"noise={asking.noise:g}": asking.noise,
    }
    return " ".join([solvers.default_name(args), *(mark for mark, applies in marks.items() if applies)])
