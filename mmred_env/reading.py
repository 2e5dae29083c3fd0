"""Read a set: our files, either of the authors' generators, or rows from the Hugging Face Hub."""

import csv
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from mmred_env.errors import MMReDError
from mmred_env.questions import parse_question
from mmred_env.sample import Sample
from mmred_env.tasks import NAMES, WORDINGS, Answer, Task
from mmred_env.world import PEOPLE, States, as_states

FORMAT = 1
MAX_BYTES = 2_000_000_000


def load(source: str | os.PathLike[str] | Iterable[Mapping[str, Any]]) -> list[Sample]:
    """Samples from a JSON, JSON Lines or Parquet file, a folder of ``len_N/questions.json``, or rows in memory."""
    if not isinstance(source, str | os.PathLike):
        return _samples(source, None)
    path = Path(source).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    files = [path]
    if path.is_dir():
        files = sorted(path.glob("len_*/questions.json"), key=lambda file: (len(file.parent.name), file.parent.name))
        files = files or list(path.glob("questions.json"))
        if not files:
            raise MMReDError(f"{path} has no len_N/questions.json. Name a .json, .jsonl or .parquet file instead.")
    return [sample for file in files for sample in _samples(_rows(file), file)]


def _samples(rows: Iterable[Any], file: Path | None) -> list[Sample]:
    samples = []
    for number, row in enumerate(rows, 1):
        try:
            samples.append(_sample(row, number, file))
        except MMReDError as error:
            raise MMReDError(f"{f'{file}, r' if file else 'R'}ecord {number}: {error}") from None
    if not samples:
        raise MMReDError(f"{file or 'The data set'} holds no questions.")
    return samples


def _text(file: Path) -> str:
    if (size := file.stat().st_size) > MAX_BYTES:
        raise MMReDError(f"{file} has {size:,} bytes; the limit is {MAX_BYTES:,}. Split it, or use Parquet.")
    data = file.read_bytes()
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise MMReDError(f"{file} is neither Parquet nor text in UTF-8 or UTF-16. Save it as UTF-8.") from None


def _rows(file: Path) -> Iterator[Any]:
    with file.open("rb") as stream:
        parquet = stream.read(4) == b"PAR1"
    return _parquet_rows(file) if parquet else _json_rows(file)


def _parquet_rows(file: Path) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    try:
        for batch in pyarrow.parquet.ParquetFile(file).iter_batches(batch_size=256):
            yield from batch.to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise MMReDError(f"{file} is a damaged Parquet file ({error}). Copy or write it again.") from None


def _json_rows(file: Path) -> Iterator[Any]:
    """JSON values one after another, which covers an array, JSON Lines and files joined end to end."""
    text, decoder, start, position = _text(file), json.JSONDecoder(), re.compile(r"[^\s\ufeff\x1a]"), 0
    while found := start.search(text, position):
        try:
            value, position = decoder.raw_decode(text, found.start())
        except (ValueError, RecursionError) as error:
            raise MMReDError(f"{file} is not JSON, JSON Lines or Parquet: {error}.") from None
        yield from value if isinstance(value, list) else [value]


def _sample(row: Any, number: int, file: Path | None) -> Sample:
    if isinstance(row, Mapping) and isinstance(row.get("format"), int) and row["format"] > FORMAT:
        raise MMReDError(f"It has format {row['format']!r}, and this version reads {FORMAT}. Upgrade mirage-rag.")
    if not isinstance(row, Mapping) or not isinstance(row.get("question"), str) or row.get("answer") is None:
        raise MMReDError('A record needs a "question" and an "answer".')
    lines = [line.strip() for line in row["question"].splitlines()]
    question = " ".join(" ".join(line for line in lines if not line.startswith("{")).split())
    task, params = parse_question(question)
    states = _states(row, [line for line in lines if line.startswith("{")], file)
    if str(row.get("seq_len", len(states))).removesuffix(".0") != str(len(states)):
        raise MMReDError(f"seq_len is {row['seq_len']!r}, but there are {len(states)} steps.")
    # The authors record no wording. Only their second generator writes "metadata".
    stated = row.get("wording", 2 if "metadata" in row else 1)
    fitting = [wording for wording in WORDINGS if question.startswith(task.word(params, wording)[:-1])]
    wording = int(stated) if stated in fitting else min(fitting, default=1)  # none fits "step 04"
    qid = row.get("qid", number - 1)
    qid = f"{qid:07}" if isinstance(qid, int) else str(qid)
    return Sample(qid, task.qtype, question, _answer(row["answer"], task), states, wording)


def _answer(value: Any, task: Task) -> Answer:
    text = str(value).strip()
    if task.atype == "number" and re.fullmatch(r"[0-9]{1,9}(\.0)?", text):
        return int(float(text))
    if text in NAMES.get(task.atype, ()):
        return text
    raise MMReDError(f"The answer to {task.qtype} is a {task.atype}, not {value!r:.80}.")


def _states(row: Mapping[str, Any], lines: list[str], file: Path | None) -> States:
    steps = row.get("sequence_json") or row.get("sequence") or lines
    if isinstance(steps, str) and steps.lower().endswith(".csv") and file:
        # Only the name is taken, so a record cannot point outside its set.
        return _csv_states(file.parent / "sequences" / PureWindowsPath(steps).name)
    steps = _literal(steps)
    if not isinstance(steps, list | tuple) or not steps:
        raise MMReDError('The steps are missing: expected a "sequence", or a line for each step in "question".')
    return as_states(map(_literal, steps))


def _literal(value: Any) -> Any:
    """Steps stored as text are Python literals, which differ from JSON only in their quotes."""
    try:
        return json.loads(value.replace("'", '"')) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        raise MMReDError(f"Cannot read the steps in {value!r:.200}.") from None


def _csv_states(file: Path) -> States:
    if not file.is_file():
        raise MMReDError(f"Its sequence {file} is missing. Keep the sequences folder beside questions.json.")
    try:
        rows = csv.reader(re.sub(r"[;\t]", ",", _text(file)).splitlines(), skipinitialspace=True)
        table = [cells for row in rows if any(cells := [cell.strip().title() for cell in row])]
    except csv.Error as error:
        raise MMReDError(f"{file} is not a CSV file: {error}.") from None
    for start, header in enumerate(table, 1):
        if set(PEOPLE) <= set(header):
            steps = [dict(zip(header, cells, strict=False)) for cells in table[start:]]
            try:
                return as_states([step.get(person) for person in PEOPLE] for step in steps)
            except MMReDError as error:
                raise MMReDError(f"{file}: {error}") from None
    raise MMReDError(f"{file} needs a header that names {', '.join(PEOPLE)}.")
