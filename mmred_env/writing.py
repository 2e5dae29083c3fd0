"""Write a set as JSON Lines or Parquet, and a sample as pictures."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from mmred_env.errors import MMReDError, check_count
from mmred_env.reading import FORMAT
from mmred_env.sample import Sample
from mmred_env.world import ROOMS, step_record

MAX_GIF_FRAMES = 2_048  # Pillow holds them all in memory


def record(sample: Sample) -> dict[str, Any]:
    """The authors' keys and three of ours. The answer is a string, so that its column has one type."""
    return {
        "format": FORMAT,
        "qid": sample.qid,
        "seq_len": sample.seq_len,
        "task_id": sample.task.id,
        "qtype": sample.qtype,
        "atype": sample.atype,
        "wording": sample.wording,
        "question": sample.question,
        "answer": str(sample.answer),
        "sequence": [step_record(state, step) for step, state in enumerate(sample.states, 1)],
    }


def check_set_name(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".jsonl", ".parquet"):
        raise MMReDError(f"A set's file name must end in .jsonl or .parquet, not {os.fspath(path)!r}.")


def save(samples: Iterable[Sample], path: str | os.PathLike[str]) -> None:
    """Write a ``.jsonl`` or ``.parquet`` file that both ``load`` and Hugging Face ``datasets`` read."""
    check_set_name(path)
    with _replacing(path) as partial:
        if Path(path).suffix.lower() == ".parquet":
            _write_parquet(map(record, samples), partial)
            return
        with partial.open("w", encoding="utf-8", newline="\n") as stream:
            stream.writelines(json.dumps(record(sample)) + "\n" for sample in samples)


def _write_parquet(records: Iterator[dict[str, Any]], path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    # Spelled out, because the type of a room that happens to stay empty cannot be inferred.
    rooms = pa.struct(dict.fromkeys(ROOMS, pa.list_(pa.string())))
    columns = dict.fromkeys(("qid", "task_id", "qtype", "atype", "question", "answer"), pa.string())
    columns |= dict.fromkeys(("format", "seq_len", "wording"), pa.int64())
    schema = pa.schema(columns | {"sequence": pa.list_(pa.struct({"step_id": pa.int64(), "rooms": rooms}))})
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        while batch := list(islice(records, 512)):
            writer.write_table(pa.Table.from_pylist(batch, schema))


def save_frames(sample: Sample, folder: str | os.PathLike[str]) -> list[Path]:
    """Write ``frame_0001.png`` and onwards, as the authors name them."""
    folder = Path(folder).expanduser()
    digits = max(4, len(str(sample.seq_len)))
    paths = [folder / f"frame_{step:0{digits}}.png" for step in range(1, sample.seq_len + 1)]
    if stale := sorted(set(folder.glob("frame_*.png")) - set(paths)):
        raise MMReDError(f"{stale[0]} is from another sequence and would be read as part of this. Use a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, frame in zip(paths, sample.frames(), strict=True):
        frame.save(path)
    return paths


def save_gif(sample: Sample, path: str | os.PathLike[str], milliseconds: int = 700) -> None:
    check_count("milliseconds", milliseconds)
    if sample.seq_len > MAX_GIF_FRAMES:
        raise MMReDError(f"A GIF holds at most {MAX_GIF_FRAMES:,} steps, not {sample.seq_len:,}. Write frames instead.")
    frames = iter(sample.frames())
    with _replacing(path) as partial:
        next(frames).save(partial, "GIF", save_all=True, append_images=frames, duration=milliseconds, loop=0)


@contextmanager
def _replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A file that takes the place of ``path`` only once it is whole."""
    path = Path(path).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
