import argparse

from mirage.cli.arguments.common import Commands, add_command, add_group, positive


def add(commands: Commands) -> None:
    group = add_group(commands, "mmred", "make and view MMReD questions, where every frame counts")
    actions = group.add_subparsers(dest="action", required=True, metavar="ACTION")

    generate = add_command(actions, "generate", "write a new, balanced set of questions, or the published test set")
    generate.add_argument("--out", required=True, metavar="FILE", help="a .jsonl or .parquet file")
    generate.add_argument("--published", action="store_true", help="write the paper's test set instead of a new one")
    add_selection(generate)
    new = generate.add_argument_group("a new set")
    new.add_argument("--per-task", type=positive, metavar="COUNT", help="questions per task and length (default: 50)")
    new.add_argument("--split", choices=["train", "test"], help="the two never share a sequence (default: test)")
    new.add_argument("--seed", type=int, help="(default: 0)")
    new.add_argument(
        "--wording", type=int, choices=[1, 2, 3], help="1 published, 2 the authors' later, 3 ours (default: 3)"
    )

    render = add_command(actions, "render", "print one question, and write its frames or a GIF")
    add_data(render, "data", nargs="?")
    render.add_argument("--qid", help="which question (default: the first that --lengths and --tasks leave)")
    add_selection(render)
    render.add_argument("--out", metavar="FOLDER_OR_GIF", help="where the pictures go (default: print the text only)")


def add_data(parser: argparse.ArgumentParser, name: str, nargs: str | None = None) -> None:
    parser.add_argument(
        name, nargs=nargs, metavar="SET", help="a file of ours or the authors' (default: the published test set)"
    )


def add_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--lengths", nargs="+", type=positive, metavar="N", help="steps (default: 1, 2, 4 ... 128)")
    parser.add_argument(
        "--tasks", nargs="+", metavar="TASK", help="names, ids, or the groups NIAH, FA, FI, FX, DC (default: all 24)"
    )
