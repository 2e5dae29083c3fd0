"""``mirage eval mmred``"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict, replace
from pathlib import Path

from mirage.cli.eval import solvers
from mirage.cli.eval.common import evaluate
from mirage.cli.eval.flags import add_run
from mirage.cli.flags import add_output, positive
from mirage.cli.mmred import add_data, add_selection
from mirage.errors import InputError
from mirage.evaluation.log import is_run, read_run, write_header
from mirage.evaluation.mmred.questions import Asking, questions
from mirage.runtime.console import say
from mmred_env import MMReDError
from mmred_env.selection import select


def add_flags(parser: ArgumentParser) -> None:
    add_output(parser)
    add_data(parser, "--data")
    add_selection(parser)
    parser.add_argument("--per-task", type=positive, metavar="COUNT", help="only so many of each task and length")
    asking = parser.add_argument_group("how questions are put")
    asking.add_argument("--input", choices=["text", "pictures"], help="(default: pictures for MIRAGE, else text)")
    asking.add_argument("--prompt", choices=["plain", "reasoning"], default="plain", help="(default: plain)")
    asking.add_argument("--unconstrained", action="store_true", help="do not hold plain replies to the answer's type")
    asking.add_argument("--shots", type=int, choices=range(6), default=0, help="solved examples to show (default: 0)")
    asking.add_argument(
        "--noise",
        type=float,
        nargs="?",
        const=0.05,
        default=0.0,
        metavar="RATE",
        help="misplace a person in this share of the steps (without a rate: 0.05)",
    )
    asking.add_argument("--max-new-tokens", type=positive, metavar="N", help="(default: 50, or 2048 for reasoning)")
    asking.add_argument("--temperature", type=float, metavar="T", help="(default: 0, or 0.7 for reasoning)")
    add_run(parser)


def run(args: Namespace) -> None:
    asking = _asking(args)
    try:
        samples = questions(
            select(args.data, args.lengths, args.tasks), asking, args.per_task, in_random_order=not args.data
        )
    except MMReDError as error:
        raise InputError(str(error)) from error
    if args.solver == "mirage" and args.model == "mirage-small":
        say("mirage-small knows photos, and can only guess at MMReD's frames. Try --model mirage-small-mmred.")
    args.name = args.name or _default_name(args, asking)
    settings = {"set": Path(args.data).absolute().name if args.data else "published", **asdict(asking)}
    folder = Path(args.out).expanduser()
    if is_run(folder) and (earlier := read_run(folder)).ignored_schema:
        settings["constrained"] = earlier.settings["constrained"]
    if (finished := evaluate(args, samples, settings)) and finished.ignored_schema:
        write_header(folder, replace(finished, settings=settings | {"constrained": False}))
        say("The server ignored the schema of the replies, so the run is recorded as unconstrained.")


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
