"""Score a planner on requests that it was not trained on, and on MMReD's three wordings.

    python -m eval.planner checkpoints/mirage-small/planner [--data DATA] [--errors]

A labelled request is read rightly if its plan, its filters and its unchecked words all are. blind_*.jsonl are by a
writer who had seen neither the training data nor the plans, and say in plain words what each request wants. Each set
has a part for development, and --errors shows only that, so that the rest stays unseen while wordings are written.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mmred_env
from mirage.formats.files import read_records
from mirage.plans import language as lang
from mirage.plans.editing import absent, picked
from mirage.plans.filters import Field, Labelled, Taken
from mirage.query import dates
from mirage.query.planner import Planner
from mirage.query.query import Query
from mirage.training.planner.gold import gold_query, unmarked
from mirage.training.planner.labelling import written
from mirage.training.planner.mmred_plans import VOCABULARY, gold_plan
from mirage.training.planner.people import peoples_questions
from mirage.training.planner.templates import sections

HERE = Path(__file__).parent
Mark = tuple[str, bool, bool, str, Query]  # a measure, whether it is of the test part, whether it was met, and of what
_WANTS = {lang.List: "find", lang.Count: "count", lang.Any: "whether", lang.All: "whether"}
_WANTS |= {lang.Rank: "compare", lang.Kinds: "summary"}


def labelled(planner: Planner) -> Iterator[Mark]:
    sets = {"planner": "By the writer of the rules", "logic": "Not, or and except", "across": "Comparisons and totals"}
    for name, measure in sets.items():
        for number, (heading, line) in enumerate(sections(HERE / f"{name}_questions.txt")):
            if heading == "MMRED":
                (qtype, *pairs), text = line.split(": ", 1)[0].split(), line.split(": ", 1)[1]
                values: dict[str, Any] = {k: int(v) if v.isdigit() else v for k, v in (one.split("=") for one in pairs)}
                query = planner.read(text, VOCABULARY)
                yield "MMReD, reworded", bool(number % 2), query.plan == gold_plan(qtype, **values), text, query
            else:
                query = planner.read(text := unmarked(line))
                gold = gold_query(written(heading, line), text, planner.members)
                yield measure, bool(number % 2), _same(query, gold), text, query


def of_mmred(planner: Planner, per_task: int) -> Iterator[Mark]:
    for wording in (1, 2, 3):
        for sample in mmred_env.generate([32], per_task, seed=wording, wording=wording):
            query = planner.read(sample.question, VOCABULARY)
            right = query.plan == gold_plan(sample.qtype, **sample.params) and not (query.filters or query.unchecked)
            yield "MMReD's own wordings, trained on", True, right, sample.question, query


def blind(planner: Planner, part: str) -> Iterator[Mark]:
    for one in read_records(HERE / f"blind_{part}.jsonl"):
        first = planner.read(one["first"]) if "first" in one else None
        query = planner.read(one["text"], after=first if first and first.plan else None)
        text, is_test = " ".join(filter(None, [one.get("first"), one["text"]])), part == "test"
        if one["group"] == "qualified":
            yield (
                "Blind: a qualifier is a filter, or unchecked",
                is_test,
                bool(query.filters or _doubts(query)),
                text,
                query,
            )
        if one["group"] == "ordinary":
            yield "Blind: an ordinary request is not marked", is_test, not _doubts(query), text, query
        if one["group"] != "qualified":
            yield f"Blind: {one['group']}, read as such", is_test, _is_wanted(planner, query, one, first), text, query


def of_people(planner: Planner, data: Path) -> Iterator[Mark]:
    """Which words say what to find is partly a matter of taste, so the step is also scored alone."""
    questions = data / "coco" / "questions" / "val2017.jsonl"
    tested = {one["question"] for one in read_records(questions) if one["image_id"] % 3}
    for text, request in peoples_questions(questions, HERE / "people_questions.txt").items():
        query, gold = planner.read(text), gold_query(request, text, planner.members)
        step = _step(query) == _step(gold)
        yield "People's questions: the step", text in tested, step, text, query
        yield "People's questions: and the subject", text in tested, step and query.subject == gold.subject, text, query
        yield "People's questions: not marked", text in tested, not _doubts(query), text, query
    for number, one in enumerate(read_records(data / "requests" / "people.jsonl")):
        if "?" not in one["request"]:  # the others are questions
            query = planner.read(one["request"])
            is_read = isinstance(query.plan, lang.List) and query.plan.where is not None
            yield f"People's descriptions, {one['source']}", not number % 2, is_read, one["request"], query


def _doubts(query: Query) -> bool:
    return (
        query.plan is None or bool(query.unchecked) or any(isinstance(one, Labelled | Field) for one in query.filters)
    )


def _step(query: Query) -> object:
    value = getattr(query.plan, "value", None)
    typed = isinstance(value, lang.Read) and (
        value.reply if value.reply in ("yes/no", "number") else bool(value.choices)
    )
    counts = isinstance(value, lang.Number) and isinstance(query.plan, lang.Best)  # by the counter, or by a reader
    return (lang.Best, lang.Read, "number") if counts else (type(query.plan), type(value), typed)


def _same(query: Query, gold: Query) -> bool:
    phrases = (sorted(lang.phrases(one.plan)) for one in (query, gold))
    has_a_reader = isinstance(getattr(gold.plan, "value", None), lang.Read)
    plans = _step(query) == _step(gold) and next(phrases) == next(phrases) if has_a_reader else query.plan == gold.plan
    return plans and (query.filters, query.unchecked) == (gold.filters, gold.unchecked)


def _is_wanted(planner: Planner, query: Query, wanted: dict[str, Any], first: Query | None) -> bool:
    if query.plan is None:
        return False
    wants = _WANTS.get(type(query.plan), "read")
    sighted = isinstance(getattr(query.plan, "value", None), lang.Condition)  # "is there a ball in it?" is either
    unwanted = " ".join(absent(picked(query.plan)))
    sought = " ".join(one for one in lang.phrases(query.plan) if one not in absent(picked(query.plan)))
    question = getattr(getattr(query.plan, "value", None), "question", "")
    asked = " ".join([sought, question, *map(str, query.filters)]).lower()
    kinds = query.plan.values if isinstance(query.plan, lang.Kinds) else None
    periods = [one.spans for one in query.filters if isinstance(one, Taken)]
    before = next((one for one in (first.filters if first else ()) if isinstance(one, Taken)), None)
    when = wanted.get("when") and dates.read(wanted["when"], before=before)
    return (
        (wanted.get("wants", wants) == wants or (sighted and wanted["wants"] == "whether"))
        and all(
            thing.lower() in asked or (kinds and kinds == planner.members(thing)) for thing in wanted.get("things", ())
        )
        and all(thing.lower() in unwanted for thing in wanted.get("absent", ()))
        and not any(thing.lower() in sought.split() for thing in wanted.get("gone", ()))
        and ("when" not in wanted or (periods[-1:] == [when.spans] if when else not wanted["when"] and not periods))
        and ("first" not in wanted or not _doubts(query))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("planner", type=Path)
    parser.add_argument("--encoder", help="a local copy of the text encoder")
    parser.add_argument("--data", type=Path, help="holds coco/questions/val2017.jsonl and requests/people.jsonl")
    parser.add_argument("--errors", action="store_true", help="show the development requests that are misread")
    parser.add_argument("--per-task", type=int, default=4, help="MMReD questions for each task and wording")
    args = parser.parse_args()
    planner = Planner.load(args.planner, encoder=args.encoder)
    sets = [labelled(planner), blind(planner, "dev"), blind(planner, "test"), of_mmred(planner, args.per_task)]
    marks = defaultdict(list)
    for each in sets + ([of_people(planner, args.data)] if args.data else []):
        for measure, is_test, right, text, query in each:
            marks[measure, "test" if is_test else "development"].append(right)
            if args.errors and not right and not is_test:
                print(f"{measure}: {text}\n    {query.plan} {[*map(str, query.filters)]} {query.unchecked}")
    for (measure, part), met in sorted(marks.items()):
        print(f"{measure:46} {part:12} {sum(met):4} of {len(met):4}")


if __name__ == "__main__":
    main()
