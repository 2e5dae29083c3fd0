"""Asks the requests of answers.jsonl again, and prints each answer that differs from the recorded one.

    python -m eval.answers --data DATA --work WORK [--record]

The requests are model-written, and the record says what the model answered, not what is right. It shows what a
change to the pipeline does to ordinary questions. Each request names a folder of DATA; "coco" is the development part
of COCO's val2017.
"""

from __future__ import annotations

import json
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from functools import cache
from pathlib import Path
from typing import Any

from eval.coco import load_photos
from mirage import Index, Match, MirageError, MirageModel
from mirage.results.answer import place_of

RECORD = Path(__file__).with_suffix(".jsonl")
FIRST_CITED = 5
CONFIDENCE_NOISE = 0.05  # between processors, whose 8-bit kernels round differently


def outcome(model: MirageModel, index: Index, request: dict[str, Any]) -> dict[str, Any]:
    if "search" in request:
        return {"evidence": _names(model.search(index, request["search"], FIRST_CITED))}
    try:
        answer = model.answer(index, request["ask"], **request.get("options", {}))
    except MirageError as error:
        return {"error": str(error)}
    return {
        "text": answer.text,
        "found": answer.found,
        "confidence": answer.confidence and round(answer.confidence, 2),
        "read_as": answer.read_as,
        "cited": len(answer.evidence),
        "evidence": _names(answer.evidence[:FIRST_CITED]),
        "notes": answer.notes,
    }


def changes(then: dict[str, Any], now: dict[str, Any]) -> list[str]:
    names = [name for name in then | now if then.get(name) != now.get(name)]
    if abs((then.get("confidence") or 0) - (now.get("confidence") or 0)) <= CONFIDENCE_NOISE:
        names = [name for name in names if name != "confidence"]
    return [f"  {name}: {then.get(name)!r} -> {now.get(name)!r}" for name in names]


def _names(matches: list[Match]) -> list[str]:
    return [f"{match.path and match.path.name}{place_of(match)}" for match in matches]


def main() -> None:
    parser = ArgumentParser(description=__doc__, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="holds the folders that the requests name")
    parser.add_argument("--work", type=Path, required=True, help="where indexes are kept between runs")
    parser.add_argument("--record", action="store_true", help="keep today's answers in place of the recorded ones")
    args, model = parser.parse_args(), MirageModel.from_pretrained()

    @cache
    def indexed(name: str) -> Index:
        if name == "coco":
            return load_photos(model, args.data / name, args.work, "dev").index
        return model.index(args.data / name, args.work / name.replace("/", "-"))

    requests, changed = [json.loads(line) for line in RECORD.read_bytes().splitlines()], 0
    for request in requests:
        now = outcome(model, indexed(request["in"]), request)
        if lines := changes(request.get("got", {}), now):
            changed += 1
            print(f"{request['in']}: {request.get('ask') or request['search']}", *lines, sep="\n", flush=True)
        request["got"] = now
    print(f"{changed} of {len(requests)} answers differ.")
    if args.record:
        RECORD.write_text("".join(json.dumps(request) + "\n" for request in requests), encoding="utf-8")


if __name__ == "__main__":
    main()
