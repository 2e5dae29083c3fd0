from mirage.cli.arguments.common import Commands, add_command, positive
from mirage.cli.arguments.eval.common import add_run, whole


def add(benchmarks: Commands) -> None:
    vhs = add_command(benchmarks, "vhs", "run a model on Visual Haystacks")
    vhs.add_argument("questions", nargs="+", metavar="QUESTIONS", help="visual_haystack_*.json files, or their folder")
    vhs.add_argument("--coco", required=True, metavar="DIR", help="the folder that the questions' paths start from")
    vhs.add_argument("--sizes", nargs="+", type=positive, metavar="N", help="only the files of these sizes")
    vhs.add_argument("--limit", type=positive, metavar="COUNT", help="only the first questions of each file")
    vhs.add_argument("--seed", type=whole, default=0, help="for the order of the images (default: 0)")
    vhs.add_argument("--max-new-tokens", type=positive, default=256, metavar="N", help="longest reply (default: 256)")
    vhs.add_argument("--export", metavar="DIR", help="also write the result files of the authors' toolkit")
    experiment = vhs.add_argument_group("other experiments").add_mutually_exclusive_group()
    for name, summary in {
        "needles-only": "leave out the distractors",
        "sweep": "put the needle at each tenth of the haystack",
        "text-needle": "the easy control: ask for a word written onto the needle",
    }.items():
        experiment.add_argument(f"--{name}", dest="experiment", action="store_const", const=name, help=summary)
    experiment.add_argument("--wordings", metavar="FILE", help="ask each question in every wording of this file")
    add_run(vhs)
