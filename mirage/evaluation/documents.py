"""Finding and reading receipts, charts and PDF pages, by a search, and by their pictures alone."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mirage.backbones.backbone import searchable
from mirage.errors import NotFoundError
from mirage.evaluation.sampling import stratified
from mirage.formats.files import as_pages, as_text, folded, located, read_records
from mirage.index.view import Index
from mirage.model import MirageModel
from mirage.retrieval.scoring import Scores, ranked
from mirage.runtime.console import progress

Place = tuple[Path, int | None]  # a file, and perhaps a page
Marks = tuple[str, list[bool]]
_BEST = 5


@dataclass
class Case:
    question: str
    right: set[Place]
    totals: list[str] = field(default_factory=list)
    """Of a shop's receipts."""


@dataclass
class DocumentSet:
    name: str
    files: list[Path]
    cases: list[Case]
    best: int
    """How many of the best matches may hold the right one."""


def read_sets(folder: Path) -> list[DocumentSet]:
    readers = {"receipts": (_shops, 1), "charts": (_questions, _BEST), "pdf": (_questions, _BEST)}
    sets = []
    for name, (read, best) in readers.items():
        if (file := folder / f"{name}.jsonl").is_file():
            with located(file, f"read as labels of {name}"):
                records = [one | {"path": folder / one.get("image", one.get("file"))} for one in read_records(file)]
                sets.append(DocumentSet(name, list(dict.fromkeys(one["path"] for one in records)), read(records), best))
    if not sets:
        raise NotFoundError(f"{folder} holds none of {', '.join(f'{name}.jsonl' for name in readers)}. Check the path.")
    return sets


def _shops(records: list[dict]) -> list[Case]:
    """A shop whose name is within another's, as a branch's may be, is the same shop."""
    shops = [unicodedata.normalize("NFC", as_text(one["company"])) for one in records]
    plain = {shop: re.sub(r"\W", "", folded(shop)) for shop in shops}
    cases = []
    for shop, own in plain.items():
        same = [one for one, other in zip(records, shops, strict=True) if own in plain[other] or plain[other] in own]
        totals = [as_text(one["total"]) for one in same]
        cases.append(Case(f"receipt from {shop}", {(one["path"], None) for one in same}, totals))
    return cases


def _questions(records: list[dict]) -> list[Case]:
    pages = ([None] if one.get("evidence_pages") is None else as_pages(one["evidence_pages"]) for one in records)
    right = ({(one["path"], page) for page in own} for one, own in zip(records, pages, strict=True))
    return [Case(as_text(one["question"]), places) for one, places in zip(records, right, strict=True) if places]


def finding(model: MirageModel, index: Index, documents: DocumentSet) -> Iterator[Marks]:
    scores = Scores(model.pipeline.judges(), index)
    ways: dict[str, Callable[[str], list[int]]] = {
        "pictures alone": lambda question: ranked(scores.logits([searchable(model.backbone, question)])[:, 0]),
        "search": lambda question: [match.position for match in model.search(index, question)],
    }
    measure = "is first" if documents.best == 1 else f"is in the best {documents.best}"
    for way, best_rows in ways.items():
        found = (_places(index, best_rows(case.question)[: documents.best]) for case in documents.cases)
        marks = [not case.right.isdisjoint(places) for case, places in zip(documents.cases, found, strict=True)]
        yield f"{documents.name}, the right one {measure}: {way}", marks


def reading(model: MirageModel, index: Index, shops: list[Case], limit: int | None) -> Iterator[Marks]:
    """Totals are asked of the shops that have one receipt. Then each shop is asked about with its receipts left out."""
    marks, places = defaultdict(list), _places(index, list(range(len(index))))
    single = stratified([case for case in shops if len(case.totals) == 1], lambda _: None, shuffle=True)[:limit]
    with progress("Reading", len(single)) as bar:
        for case in single:
            answer = model.answer(index, f"What was the total on the {case.question}?", max_new_tokens=16)
            marks["the total is right"].append(_amounts(str(answer.value)) == _amounts(case.totals[0]))
            marks["says that it could not read it"].append(answer.found and answer.value is None)
            bar.update()
    for case in shops:
        others = index.subset(row for row, place in enumerate(places) if place not in case.right)
        answer = model.answer(others, f"What was the total on the {case.question}?", max_new_tokens=1)
        marks["a shop with no receipt gets nothing found"].append(not answer.found)
    yield from ((f"receipts, {name}", each) for name, each in marks.items())


def _places(index: Index, rows: list[int]) -> list[Place]:
    return [(match.path or Path(), match.page) for match in index.matches(rows, [0.0] * len(rows))]


def _amounts(text: str) -> set[float]:
    return {float(number.replace(",", "")) for number in re.findall(r"\d[\d,]*(?:\.\d+)?", text)}
