"""Putting a benchmark's questions to a solver, and logging each reply as it comes."""

from __future__ import annotations

import operator
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from mirage.errors import ContextOverflow, InputError, MirageError
from mirage.evaluation.log import Header, Record, Run, Status, appending, as_logged, begin_run, check_same
from mirage.evaluation.solver import Query, Reply, Solver, attempt
from mirage.runtime.console import progress, say

_MAX_ERRORS_IN_A_ROW = 20  # past this the fault is in the set-up, such as a wrong key, and not in the questions
_LOGGED_FILES = 5


@dataclass(frozen=True, kw_only=True)
class Sample:
    """One question of a benchmark. Only its query reaches the solver."""

    id: str
    """Unique in the run, and the same in every process."""
    size: int
    """N: how many images or steps it has."""
    truth: Any
    query: Callable[[], Query]
    """Called when the question's turn comes, so that pictures are drawn on demand."""
    facts: dict[str, Any] = field(default_factory=dict)
    """JSON values that are logged for the report, such as the task's name."""


def run_samples(
    folder: Path,
    header: Header,
    samples: Sequence[Sample],
    load_solver: Callable[[], Solver],
    *,
    files: Iterable[str] = (),
    shard: tuple[int, int] = (1, 1),
) -> None:
    """Answer this shard's samples that the run in ``folder`` lacks. If there are none, no solver is loaded.

    ``files`` are the image files of all shards, and ``shard`` is (i, n), counted from 1.
    """
    begun = begin_run(folder, header)
    waiting = unanswered(begun, samples, shard)
    if not waiting:
        return
    with appending(folder, shard) as append:
        check_same(folder, header)  # until now, another run could have taken the folder for a false start
        solver = load_solver()
        solver.prepare(sorted(set(files)))
        # Retried errors come in a row by their nature. Were they counted, a run might never get past them.
        errors, retried = 0, {record.id for record in begun.records}
        with progress(header.name, len(waiting)) as bar:
            bar.unit = "question"
            for batch in _batches(waiting, solver.batch_size):
                for record in _answer(solver, batch):
                    append(record)
                    if record.status != "error":
                        errors = 0
                    elif record.id not in retried and (errors := errors + 1) == 1:
                        say(f"Question {record.id} failed: {record.error}")
                bar.update(len(batch))
                if errors >= _MAX_ERRORS_IN_A_ROW:
                    raise MirageError(
                        f"Stopped after {errors} errors in a row. The last: {record.error}\n"
                        "Mend the cause and run the same command again: it keeps the replies and retries the errors."
                    )


def unanswered(run: Run, samples: Sequence[Sample], shard: tuple[int, int] = (1, 1)) -> list[Sample]:
    if len({sample.id for sample in samples}) < len(samples):
        raise InputError("Two questions have the same id. Give each question file once.")
    done = {record.id: record for record in run.records}
    waiting = []
    for sample in samples[shard[0] - 1 :: shard[1]]:
        record = done.get(sample.id)
        if record and [record.size, record.truth, record.facts] != as_logged([sample.size, sample.truth, sample.facts]):
            raise InputError(
                f"{run.folder} answers another question under the id {sample.id}. Give --out a new folder."
            )
        if record is None or record.status == "error":
            waiting.append(sample)
    return sorted(waiting, key=lambda sample: sample.size)  # so that the peak memory so far is the peak at that size


def _batches(samples: Sequence[Sample], size: int) -> Iterator[list[Sample]]:
    for _, group in groupby(samples, key=lambda sample: sample.size):
        while batch := list(islice(group, size)):
            yield batch


def _answer(solver: Solver, batch: list[Sample]) -> Iterator[Record]:
    queries = [_shown_to(solver, sample) for sample in batch]
    start = time.perf_counter()
    results = _solve(solver, queries)
    cost = {"seconds": round((time.perf_counter() - start) / len(batch), 5), **_peak_memory()}
    for sample, query, result in zip(batch, queries, results, strict=True):
        outcome = _outcome(query, result)
        if solver.oracle:
            outcome["details"] = outcome.get("details", {}) | {"oracle": True}
        yield Record(id=sample.id, size=sample.size, truth=sample.truth, facts=sample.facts, **outcome, **cost)


def _shown_to(solver: Solver, sample: Sample) -> Query:
    query = sample.query()
    return replace(query, seed=zlib.crc32(sample.id.encode()) >> 1, hints=query.hints if solver.oracle else {})


def _solve(solver: Solver, queries: list[Query]) -> Sequence[Reply | str | Exception]:
    if len(queries) > 1:
        try:
            results = list(solver.solve_batch(queries))
            if len(results) != len(queries):
                raise ValueError(f"solve_batch must give {len(queries)} results, one per query, not {len(results)}.")
            return results
        except Exception as error:  # one query must not spoil its neighbours
            if _status(error) == "error":
                say(f"A batch failed, so its questions are asked one by one: {error}")
    return [attempt(solver, query) for query in queries]


def _outcome(query: Query, result: Reply | str | Exception) -> dict[str, Any]:
    if isinstance(result, Exception):
        return {"status": _status(result), "error": f"{type(result).__name__}: {result}"}
    reply = Reply(result) if isinstance(result, str) else result
    if not isinstance(reply, Reply) or not isinstance(reply.text, str):
        return _outcome(query, TypeError(f"solve must return text or a Reply that holds text, not {result!r}."))
    try:
        # Each image once, or a solver that names one twice would lose precision for it.
        retrieved = None if reply.retrieved is None else list(dict.fromkeys(map(operator.index, reply.retrieved)))
        details = as_logged(dict(reply.details))
    except (TypeError, ValueError) as error:
        return _outcome(query, TypeError(f"A Reply's retrieved must be positions, and its details JSON: {error}"))
    if not all(0 <= position < len(query.images) for position in retrieved or ()):
        return _outcome(query, IndexError(f"Reply.retrieved must hold positions among {len(query.images)} images."))
    shown = [query.images[position] for position in (retrieved or [])[:_LOGGED_FILES]]
    return {
        "status": "ok",
        "reply": reply.text,
        "confidence": reply.confidence,
        "retrieved": retrieved,
        "retrieved_files": [image if isinstance(image, str) else None for image in shown],
        "details": details,
    }


def _status(error: Exception) -> Status:
    if isinstance(error, ContextOverflow):
        return "context_overflow"
    # By its words, since torch's CPU and MPS allocators raise a plain RuntimeError.
    exhausted = isinstance(error, RuntimeError) and any(
        words in str(error) for words in ("out of memory", "can't allocate memory")
    )
    return "out_of_memory" if exhausted or isinstance(error, MemoryError) else "error"


def _peak_memory() -> dict[str, Any]:
    peaks = {}
    if sys.platform != "win32":
        import resource

        unit = 1 if sys.platform == "darwin" else 1024
        peaks["peak_mb"] = round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6)
    torch = sys.modules.get("torch")  # a solver that has not imported it is not on a GPU
    if torch and torch.cuda.is_initialized():
        peaks["peak_gpu_mb"] = round(max(map(torch.cuda.max_memory_allocated, range(torch.cuda.device_count()))) / 1e6)
    return peaks
