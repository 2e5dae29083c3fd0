"""Part of a set, for a command or a recipe that names it."""

import os
from collections import Counter
from collections.abc import Iterable

from mmred_env.errors import MMReDError
from mmred_env.published import LENGTHS, published_test_set
from mmred_env.questions import select_tasks
from mmred_env.reading import load
from mmred_env.sample import Sample


def select(
    path: str | os.PathLike[str] | None,
    lengths: Iterable[int] | None = None,
    tasks: Iterable[str] | None = None,
    per_task: int | None = None,
) -> list[Sample]:
    """The first ``per_task`` questions of each length and task in the file, or without one in the published set."""
    wanted, qtypes = set(lengths or ()), {task.qtype for task in select_tasks(tasks)}
    samples = published_test_set(wanted or LENGTHS) if path is None else load(path)
    present = sorted({sample.seq_len for sample in samples})
    if missing := sorted(wanted - set(present)):
        raise MMReDError(f"{path} has the lengths {', '.join(map(str, present))}, not {missing[0]}.")
    seen: Counter[tuple[int, str]] = Counter()
    chosen = []
    for sample in samples:
        seen[cell := (sample.seq_len, sample.qtype)] += 1
        if sample.qtype in qtypes and sample.seq_len in (wanted or present) and seen[cell] <= (per_task or seen[cell]):
            chosen.append(sample)
    if not chosen:
        raise MMReDError(f"{path} has no question of those tasks and lengths.")
    return chosen
