"""``mirage mmred``"""

from argparse import ArgumentParser, Namespace

import mmred_env
from mirage.cli.common import print_json
from mirage.cli.flags import add_command, positive
from mirage.errors import InputError
from mirage.runtime.console import one_line, plural
from mmred_env.selection import select
from mmred_env.writing import check_set_name, record


def add_flags(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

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


def add_data(parser: ArgumentParser, name: str, nargs: str | None = None) -> None:
    parser.add_argument(
        name, nargs=nargs, metavar="SET", help="a file of ours or the authors' (default: the published test set)"
    )


def add_selection(parser: ArgumentParser) -> None:
    parser.add_argument("--lengths", nargs="+", type=positive, metavar="N", help="steps (default: 1, 2, 4 ... 128)")
    parser.add_argument(
        "--tasks", nargs="+", metavar="TASK", help="names, ids, or the groups NIAH, FA, FI, FX, DC (default: all 24)"
    )


def run(args: Namespace) -> None:
    try:
        {"generate": _generate, "render": _render}[args.action](args)
    except mmred_env.MMReDError as error:
        raise InputError(str(error)) from error


def _generate(args: Namespace) -> None:
    check_set_name(args.out)
    names = ("lengths", "tasks", "per_task", "split", "seed", "wording")
    options = {name: getattr(args, name) for name in names if getattr(args, name) is not None}
    if args.published and (fixed := sorted(set(options) - {"lengths", "tasks"})):
        raise InputError(f"The published set is fixed. Leave out --{fixed[0].replace('_', '-')} or --published.")
    samples = mmred_env.published_test_set(**options) if args.published else mmred_env.generate(**options)
    mmred_env.save(samples, args.out)
    guess, wording = mmred_env.constant_guess(samples), samples[0].wording
    if args.json:
        print_json({"path": args.out, "questions": len(samples), "wording": wording, "constant_guess": guess})
        return
    print(f"Wrote {plural(len(samples), 'question')} in wording {wording} to {one_line(args.out)}")
    print("Best constant guess: " + ", ".join(f"{accuracy:.1%} at N={n}" for n, accuracy in guess.items()))


def _render(args: Namespace) -> None:
    if args.out and args.out.lower().endswith((".png", ".jpg", ".jpeg", ".mp4")):
        raise InputError(f"--out takes a folder for the frames or a .gif, not {args.out!r}.")
    samples = select(args.data, args.lengths, args.tasks)
    sample = next((sample for sample in samples if args.qid is None or _is_named(sample, args.qid)), None)
    if sample is None:
        raise InputError(f"No question has the qid {args.qid!r}. They run from {samples[0].qid} to {samples[-1].qid}.")
    if args.out and args.out.lower().endswith(".gif"):
        mmred_env.save_gif(sample, args.out)
    elif args.out:
        mmred_env.save_frames(sample, args.out)
    if args.json:
        print_json(record(sample))
    else:
        print(f"{sample.question if args.out else sample.as_text()}\nAnswer: {sample.answer}")


def _is_named(sample: mmred_env.Sample, qid: str) -> bool:
    """The number alone will do: 97 for 0000097 or test-0000097."""
    return qid == sample.qid or qid.zfill(7) == sample.qid.rpartition("-")[2]
