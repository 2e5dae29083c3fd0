from mirage.cli.arguments.common import Commands, add_command, positive
from mirage.cli.arguments.eval.common import add_run
from mirage.cli.arguments.mmred import add_data, add_selection


def add(benchmarks: Commands) -> None:
    command = add_command(benchmarks, "mmred", "questions about a sequence of frames, as text or as pictures")
    add_data(command, "--data")
    add_selection(command)
    command.add_argument("--per-task", type=positive, metavar="COUNT", help="only the first of each task and length")
    asking = command.add_argument_group("how questions are put")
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
    add_run(command)
