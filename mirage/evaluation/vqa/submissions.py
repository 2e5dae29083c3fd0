"""The files that each benchmark's own server or script scores. Records come in the order of the questions."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mirage.evaluation.log import Record
from mirage.evaluation.vqa.metrics import gqa_answer, normalise
from mirage.formats.files import replacing
from mirage.runtime.console import printable

_PREDICTION_COLUMN = 6


def vqav2(records: Sequence[Record], unasked: Sequence[Any] = ()) -> Any:
    answers = dict.fromkeys(unasked, "") | {one.facts["question_id"]: normalise(one.reply) for one in records}
    return [{"question_id": question_id, "answer": answer} for question_id, answer in answers.items()]


def gqa(records: Sequence[Record]) -> Any:
    return [{"questionId": one.facts["question_id"], "prediction": gqa_answer(one.reply)} for one in records]


def vizwiz(records: Sequence[Record]) -> Any:
    return [{"image": one.facts["image"], "answer": normalise(one.reply)} for one in records]


def by_id(records: Sequence[Record], prefix: str = "") -> Any:
    return {f"{prefix}{one.facts['question_id']}": one.reply for one in records}


def mmbench(records: Sequence[Record]) -> Any:
    rows = [list(records[0].facts["row"])]
    rows += [list((one.facts["row"] | {"index": one.facts["question_id"]}).values()) for one in records]
    for row, prediction in zip(rows, ["prediction", *(one.reply for one in records)], strict=True):
        row.insert(_PREDICTION_COLUMN, prediction)
    return rows


def llava_answer(record: Record, model: str) -> dict[str, Any]:
    """A line of LLaVA's answer file, which the authors' scoring scripts read."""
    facts = record.facts
    line = {"question_id": facts["question_id"], "prompt": facts["prompt"], "text": record.reply}
    if "options" in facts:
        letters = list("ABCD"[: len(facts["options"])])
        line |= {"prompt": facts["prompt"].rpartition("\n")[0], "round_id": 0}
        line |= {"options": facts["options"], "option_char": letters}
    if "relevant" in facts and record.retrieved is not None:
        line["relevant"] = [int(position in record.retrieved) for position in range(record.size)]
    return line | {"answer_id": record.id, "model_id": model, "metadata": {}}


def write(content: Any, path: Path) -> None:
    """As JSON, JSON Lines or a workbook, by the suffix of ``path``."""
    with replacing(path) as partial:
        if path.suffix == ".xlsx":
            _write_workbook(content, partial)
        else:
            lines = content if path.suffix == ".jsonl" else [content]
            partial.write_text("".join(f"{json.dumps(line)}\n" for line in lines), encoding="utf-8")


def _write_workbook(rows: list[list[Any]], path: Path) -> None:
    import openpyxl

    book = openpyxl.Workbook()
    for row in rows:
        book.active.append([printable(cell) or None if isinstance(cell, str) else cell for cell in row])
    for cells in book.active.iter_rows():
        for cell in cells:
            if isinstance(cell.value, str):
                cell.data_type = "s"  # or text that starts with "=" would be a formula
    book.save(path)
