from argparse import Namespace

import mmred_env
from mirage.cli.common import print_json
from mirage.console import one_line, plural
from mirage.errors import InputError
from mmred_env.selection import select
from mmred_env.writing import check_set_name, record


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
