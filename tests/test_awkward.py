"""Files of the kinds that other tools' users have reported, with the real weights."""

import json
from decimal import Decimal

import pytest

from mirage import MirageModel
from tests.conftest import SHARED


@pytest.mark.real
def test_awkward_files_come_out_right(with_ocr):
    if not (cases := SHARED / "data" / "awkward" / "cases.jsonl").is_file():
        pytest.skip("needs the awkward files, which are not distributed with the code")
    model, wrong = MirageModel.from_pretrained(), []
    for row in map(json.loads, cases.read_text().splitlines()):
        answer = model.answer(cases.parent / row["folder"], row["question"])
        first = next(iter(answer.evidence), None)
        came = {
            "files": sorted({match.path.name for match in answer.evidence}),
            "first": first and first.path.name,
            "starts": answer.text.split()[0].strip(".,"),
            "amount": answer.value,
            "taken": first and first.taken and str(first.taken.date()),
        }
        right = {name: Decimal(value) if name == "amount" else value for name, value in row["right"].items()}
        wrong += [(row, came)] * (not came.items() >= right.items())
    assert wrong == []
