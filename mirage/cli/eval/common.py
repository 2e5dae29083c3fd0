"""What every benchmark's command does once it has its samples."""

from __future__ import annotations

import multiprocessing
import os
import sys
import threading
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from mirage.cli.eval import solvers
from mirage.cli.report import print_sections
from mirage.errors import InputError, MirageError
from mirage.evaluation.log import Header, Run, begin_run, last_written, read_run
from mirage.evaluation.report import build_sections
from mirage.evaluation.runner import Sample, run_samples, unanswered
from mirage.runtime.console import printable, say


def evaluate(
    args: Namespace,
    samples: Sequence[Sample],
    settings: dict[str, Any],
    files: Iterable[str] = (),
    *,
    classes: Sequence[str] = (),
) -> Run | None:
    """Answer ``samples`` with the solver that ``args`` choose, and print the scores.

    Args:
        settings: whatever of the benchmark's can change a reply. A run resumes only under the same.
        files: every image file that the samples show, as absolute paths.
        classes: the things that the questions ask about, for the detector oracle alone.

    Returns the run, or ``None`` from one shard of several, which cannot know that the others are done.
    """
    if not samples:
        raise InputError("There are no questions to ask. Check the files and filters given.")
    solvers.check(args)
    if args.solver == "detector" and not classes:
        raise InputError("The detector answers only Visual Haystacks' yes/no questions. Choose another solver.")
    folder = Path(args.out).expanduser()
    name = args.name or solvers.default_name(args)
    about = {"solver": solvers.identity(args), "environment": solvers.environment(args)}
    header = Header(benchmark=args.benchmark, name=name, settings=settings, **about)
    written = last_written(folder)
    code = [path for path in solvers.local_files(args) if path.suffix == ".py"]
    if written and (newer := [path for path in code if path.stat().st_mtime > written]):
        say(
            f"{newer[0]} is newer than the replies in {folder}, which are kept. If it changed, give --out a new folder."
        )
    if args.jobs == 1:
        run_samples(folder, header, samples, lambda: solvers.load(args, classes), files=files, shard=args.shard)
    elif unanswered(begin_run(folder, header), samples):
        _in_processes(args)
    if args.shard != (1, 1):
        return None
    run = read_run(folder)
    print_sections(build_sections([run]), as_json=args.json)
    errors = [record for record in run.records if record.status == "error"]
    if len(errors) == len(run.records):
        raise MirageError(f"Every question failed. The first: {errors[0].error}")
    if errors:
        say(f"Errors, which count as wrong: {len(errors):,}. The same command tries them again.")
    return run


def _in_processes(args: Namespace) -> None:
    devices = args.device.split(",") if args.device else [None]
    workers = []
    for job in range(args.jobs):
        share = vars(args) | {"jobs": 1, "shard": (job + 1, args.jobs), "device": devices[job % len(devices)]}
        share["export"] = None  # this process does that, once all are done
        workers.append(multiprocessing.get_context("spawn").Process(target=_work, args=[Namespace(**share)]))
    try:
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
    finally:
        for worker in workers:
            if worker.is_alive():
                worker.terminate()
    if failed := sum(worker.exitcode != 0 for worker in workers):
        raise MirageError(f"{failed} of {args.jobs} processes failed. Their replies are kept; run again to go on.")


def _work(args: Namespace) -> None:
    # Set before torch is imported, or each process would take every core.
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 1) // args.shard[1])))
    if args.shard[0] > 1:
        os.environ["MIRAGE_QUIET"] = "1"  # one bar stands for all
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        args.run(args)
    except KeyboardInterrupt:
        sys.exit(130)
    except (MirageError, OSError) as error:
        sys.exit(f"mirage: {printable(error)}")


def _end_with_parent() -> None:
    """A killed run's processes would otherwise keep their GPUs, and the logs that its next start needs."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
