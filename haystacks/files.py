"""The official question files, and the result files of the authors' toolkit."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from haystacks.errors import HaystackError
from haystacks.question import Question

FORMAT_VERSION = 1  # of the entries that we write. The official ones carry none
MAX_FILE_BYTES = 2_000_000_000
PREFIX = "visual_haystack_"
_OWN_KEYS = ("pos_image", "neg_image", "conversations", "format_version")


def size_label(size: int) -> str:
    """How file and folder names spell N."""
    return "oracle" if size == 1 else str(size)


def read_questions(path: str | os.PathLike[str]) -> list[Question]:
    entries = read_json(Path(path))
    if not isinstance(entries, list) or not entries:
        raise HaystackError(f"{path} must hold a list of questions. Give a {PREFIX}*.json file.")
    questions = []
    for number, entry in enumerate(entries, start=1):
        try:
            questions.append(_from_entry(entry))
        except HaystackError as error:
            raise HaystackError(f"{path}, question {number}: {error}") from None
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise HaystackError(
                f"{path}, question {number}: it needs the lists pos_image and neg_image, and conversations with a "
                f"question and its answer ({error!r})."
            ) from error
    return questions


def write_questions(questions: Iterable[Question], path: str | os.PathLike[str]) -> None:
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    lines = (json.dumps(_to_entry(question) | {"format_version": FORMAT_VERSION}) for question in questions)
    try:
        draft.write_text("[\n" + ",\n".join(lines) + "\n]\n", newline="\n")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def result_entry(
    question: Question, shown: Sequence[str], reply: str, retrieved: Sequence[int] | None
) -> dict[str, Any]:
    result: dict[str, Any] = {"image_paths": list(shown), "response": reply, "log": None}
    if retrieved is not None:
        kept = set(retrieved)
        result["retrieval_ground_truth"] = [int(path in question.needles) for path in shown]
        result["retrieval_output"] = [int(position in kept) for position in range(len(shown))]
    return _to_entry(question) | {"result": result}


def sweep_entry(question: Question, replies: Sequence[str]) -> dict[str, Any]:
    return _to_entry(question) | {"response": list(replies)}


def write_results(entries: Mapping[int, dict[str, Any]], folder: Path) -> None:
    """One file per question, named by its place in the question file."""
    names = {number: f"{number:03}.json" for number in entries}
    if stale := sorted({path.name for path in folder.glob("*.json")} - set(names.values())):
        raise HaystackError(
            f"{folder} holds {stale[0]}, which the authors' scorer would count. Export to a new folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    for number, entry in entries.items():
        (folder / names[number]).write_text(json.dumps(entry))


def read_text(path: Path) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise HaystackError(f"{path} is over the limit of {MAX_FILE_BYTES / 1e9:.0f} GB. Split it.")
        content = path.read_bytes()
        return content.decode(json.detect_encoding(content))
    except OSError as error:
        raise HaystackError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise HaystackError(f"{path} is not Unicode text (see byte {error.start:,}). Save it as UTF-8.") from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise HaystackError(f"{path} is not valid JSON: {error}. Download or build it again.") from error


def _from_entry(entry: dict[str, Any]) -> Question:
    if int(entry.get("format_version", FORMAT_VERSION)) > FORMAT_VERSION:
        raise HaystackError("it was written by a newer mirage-rag. Upgrade to read it.")
    text, answer = (entry["conversations"][turn]["value"].strip() for turn in (0, 1))
    if not text:
        raise HaystackError("the question is empty. Fill it in, or remove the entry.")
    if answer.lower() not in ("yes", "no"):
        raise HaystackError(f"the answer must be yes or no, not {answer!r}.")
    needles, distractors = _paths(entry["pos_image"]), _paths(entry.get("neg_image") or [])
    if not needles:
        raise HaystackError("pos_image is empty. It must name a needle.")
    extra = {key: value for key, value in entry.items() if key not in _OWN_KEYS}
    return Question(text, answer.lower(), needles, distractors, extra)


def _paths(value: Any) -> list[str]:
    # Interned, since a large set names each photo hundreds of times.
    return list(map(sys.intern, [value] if isinstance(value, str) else value))


def _to_entry(question: Question) -> dict[str, Any]:
    turns = [{"from": "human", "value": question.text}, {"from": "gpt", "value": question.answer}]
    return {**question.extra, "conversations": turns, "pos_image": question.needles, "neg_image": question.distractors}
