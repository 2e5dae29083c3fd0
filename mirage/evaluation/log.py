"""A run on disk: ``run.json`` says what ran, and each process appends to a ``records-*.jsonl`` of its own."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

import filelock

from mirage.errors import InputError, NotFoundError, StorageError
from mirage.runtime import private

FORMAT_VERSION = 1
CACHE = "cache"  # where solvers keep their work by default
_HEADER = "run.json"
_HEADER_LOCK = "run.lock"
_RECORDS = "records-*.jsonl"

Status = Literal["ok", "error", "context_overflow", "out_of_memory"]


@dataclass(frozen=True, kw_only=True)
class Record:
    """One question and its raw reply. It holds no score: reports work those out, so rescoring needs no model."""

    id: str
    size: int
    truth: Any
    facts: dict[str, Any]
    status: Status
    reply: str = ""
    error: str | None = None
    confidence: float | None = None
    retrieved: list[int] | None = None
    retrieved_files: list[str | None] = field(default_factory=list)
    """The first few of ``retrieved``, for a report to show."""
    details: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0
    peak_mb: float | None = None
    """The most memory that the process had held by then."""
    peak_gpu_mb: float | None = None


@dataclass(frozen=True, kw_only=True)
class Header:
    benchmark: str
    name: str
    """What reports call the run."""
    settings: dict[str, Any]
    """The benchmark's. These and the solver's must match for a run to resume."""
    solver: dict[str, Any]
    environment: dict[str, Any] = field(default_factory=dict)
    """Versions, the device and the weights' hashes, when the run was last begun."""


@dataclass(frozen=True, kw_only=True)
class Run(Header):
    folder: Path
    records: list[Record]
    """One per question, by size and then id."""

    @property
    def ignored_schema(self) -> bool:
        """Whether a server's replies showed that it did not hold them to the choices, as it was asked to."""
        return any(record.details.get("constrained") is False for record in self.records)


def read_run(folder: str | os.PathLike[str]) -> Run:
    folder = Path(folder).expanduser()
    header = _read_header(folder)
    records: dict[str, Record] = {}
    for path in sorted(folder.glob(_RECORDS)):
        for record in _read_records(path):
            if record.id not in records or records[record.id].status == "error":  # errors are tried again
                records[record.id] = record
    return Run(**vars(header), folder=folder, records=sorted(records.values(), key=lambda one: (one.size, one.id)))


def begin_run(folder: Path, header: Header) -> Run:
    """Start a run in ``folder``, or pick up the same one."""
    private.make_folder(folder)
    with filelock.FileLock(folder / _HEADER_LOCK):
        if (folder / _HEADER).exists():
            try:
                check_same(folder, header)
            except InputError:
                if not _clear_false_start(folder):
                    raise
        elif any(path.name not in (_HEADER_LOCK, CACHE) and not path.name.startswith(".") for path in folder.iterdir()):
            raise InputError(f"{folder} holds other files. Give --out a new or empty folder.")
        else:
            private.restrict(folder)
        write_header(folder, header)
    return read_run(folder)


def write_header(folder: Path, header: Header) -> None:
    content = {"format_version": FORMAT_VERSION} | {entry.name: getattr(header, entry.name) for entry in fields(Header)}
    draft = folder / f".{_HEADER}.{os.getpid()}"
    draft.write_text(json.dumps(content, indent=2) + "\n")
    draft.replace(folder / _HEADER)


def is_run(folder: Path) -> bool:
    return (folder / _HEADER).is_file()


@contextmanager
def appending(folder: Path, shard: tuple[int, int]) -> Iterator[Callable[[Record], None]]:
    path = folder / f"records-{shard[0]}-of-{shard[1]}.jsonl"
    try:
        held = filelock.FileLock(path.with_suffix(".lock")).acquire(timeout=0)
    except filelock.Timeout:
        raise StorageError(f"Another process is writing {path}. Wait for it, or give each its own --shard.") from None
    with held, path.open("ab", buffering=0) as file:
        # Drop the half line that a kill can leave, and write again what an editor has re-encoded.
        whole = "".join(f"{line}\n" for line in _whole_lines(path)).encode()
        if whole != path.read_bytes():
            if not path.read_bytes().startswith(whole):
                file.truncate(0)
                file.write(whole)
            file.truncate(len(whole))

        def append(record: Record) -> None:
            file.write(json.dumps(vars(record), default=_plain).encode() + b"\n")

        yield append


def last_written(folder: Path) -> float | None:
    """When the oldest of a run's logs got its last record."""
    return min((status.st_mtime for status in map(Path.stat, folder.glob(_RECORDS)) if status.st_size), default=None)


def as_logged(value: Any) -> Any:
    """``value`` as it reads back from a log, where a tuple has become a list."""
    return json.loads(json.dumps(value, default=_plain))


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _read_header(folder: Path) -> Header:
    path = folder / _HEADER
    if not path.is_file():
        raise NotFoundError(f"{folder} is not a run: it has no {_HEADER}. Give a folder that `mirage eval` wrote.")
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise StorageError(f"The run in {folder} was written by a newer mirage-rag. Upgrade to read it.")
        return Header(**{entry.name: content[entry.name] for entry in fields(Header) if entry.name in content})
    except (ValueError, KeyError, TypeError) as error:
        raise StorageError(f"{path} is damaged ({error!r}). Restore it, or run again into a new folder.") from error


def _whole_lines(path: Path) -> list[str]:
    content = path.read_bytes()
    *lines, last = content.decode(json.detect_encoding(content), errors="replace").split("\n")
    try:
        json.loads(last)
    except ValueError:  # nothing, or a record that is still being written
        return lines
    return [*lines, last]


def _read_records(path: Path) -> Iterator[Record]:
    for number, line in enumerate(_whole_lines(path), start=1):
        if line.strip():
            try:
                yield Record(**json.loads(line))
            except (ValueError, TypeError) as error:
                raise StorageError(f"Line {number} of {path} is damaged. Delete it, and run again.") from error


def _clear_false_start(folder: Path) -> bool:
    """A run that has ended with nothing but errors, as after a mistyped --model, has no claim on its folder."""
    logs = list(folder.glob(_RECORDS))
    with ExitStack() as locks:
        try:
            for path in logs:
                locks.enter_context(filelock.FileLock(path.with_suffix(".lock"), timeout=0))
        except filelock.Timeout:
            return False
        if any(record.status != "error" for record in read_run(folder).records):
            return False
        for path in logs:
            path.unlink()
    return True


def check_same(folder: Path, header: Header) -> None:
    stored = _read_header(folder)
    before, now = (
        as_logged({"benchmark": one.benchmark, **one.settings, **{f"solver's {k}": v for k, v in one.solver.items()}})
        for one in (stored, header)
    )
    for key in {**before, **now}:
        if before.get(key) != now.get(key):
            raise InputError(
                f"{folder} holds another run: its {key} is {before.get(key)!r}, not {now.get(key)!r}. "
                "Use the same settings to go on with it, or give --out a new folder."
            )
    then, hashes = (one.environment.get("sha256", {}) for one in (stored, header))
    # A solver's own code may be mended between tries.
    if changed := [name for name in hashes if then.get(name, hashes[name]) != hashes[name] and name[-3:] != ".py"]:
        raise InputError(f"{folder} holds the replies of other weights: {changed[0]} has changed. Give a new --out.")
