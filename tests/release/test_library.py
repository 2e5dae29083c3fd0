"""The public names of ``mirage`` and ``mirage.plans``."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mirage import Answer, Index, Match, MirageError, MirageModel, Skipped, plans
from mirage.plans import (
    All,
    Any,
    At,
    Compare,
    Count,
    Date,
    Distinct,
    First,
    HowMany,
    Last,
    Least,
    List,
    Most,
    Read,
    Shows,
    Some,
    Variable,
    Which,
)

ANSWER_FIELDS = {"question", "text", "found", "evidence", "confidence", "considered", "skipped", "plan", "notes"}

dog, cat, animal = Shows("dog"), Shows("cat"), Variable("animal", ["cat", "dog", "horse"], none="No animal")
outside = Shows(animal, "on a beach")
PLANS = {
    "all": All(cat, where=dog),
    "any": Any(dog | ~cat, where=Some(animal, outside, but="cat")),
    "count": Count(dog & ~cat),
    "count everything": Count(),
    "list": List(Compare(HowMany(animal, outside), ">=", 2)),
    **{f"compare {sign}": Count(Compare(HowMany(animal, outside), sign, 1)) for sign in ("==", "<=", ">", "<")},
    "first": First(dog, Date()),
    "first name": First(where=dog),
    "first which": First(value=Which(animal, outside, but="dog")),
    "last": Last(cat, Read("What colour is the cat?")),
    "at": At(-1, HowMany(animal, outside)),
    "at condition": At(position=1, value=dog),
    "distinct": Distinct(animal, outside),
    "most": Most(animal, outside, but="horse"),
    "least": Least(animal, outside),
}


def test_loading_with_every_argument(small):
    parts = {part: f"checkpoints/small/{part}" for part in ("encoder", "llm")}
    model = MirageModel.from_pretrained(
        name="checkpoints/small",
        device="cpu",
        dtype="float32",
        quantize=None,
        planner="checkpoints/small/planner/encoder",
        **parts,
    )
    assert model.search("photos", "dog") == small.search("photos", "dog")
    ours, theirs = (one.answer("photos", "How many photos show a dog?") for one in (model, small))
    assert ours.to_dict() == theirs.to_dict()


def test_an_answer_and_its_parts(small, here):
    answer = small.answer(
        images="photos",
        q="What color is the cat?",
        k=2,
        find="cat",
        reader="detail",
        strategy="retrieve",
        abstain=False,
        choices=["red", "green"],
        plan=None,
        second_look=False,
        max_new_tokens=4,
        cache=False,
    )
    assert isinstance(answer, Answer)
    assert str(answer) == answer.text
    assert answer.text in ("red", "green")
    assert (answer.question, answer.considered, answer.plan) == ("What color is the cat?", 5, None)
    assert isinstance(answer.found, bool)
    assert 0 <= answer.confidence <= 1
    assert all(isinstance(note, str) for note in answer.notes)
    assert 1 <= len(answer.evidence) <= 2
    match, [skipped] = answer.evidence[0], answer.skipped
    assert isinstance(match, Match)
    assert isinstance(skipped, Skipped)
    assert (
        match.to_dict().items() >= {"path": str(match.path), "position": match.position, "score": match.score}.items()
    )
    assert skipped.to_dict().items() >= {"path": str(here / "photos/broken.jpg"), "reason": skipped.reason}.items()
    assert json.loads(json.dumps(answer.to_dict())).keys() >= ANSWER_FIELDS
    assert "data:image/" in answer.to_html()
    assert not list(Path(os.environ["MIRAGE_CACHE_DIR"]).rglob("*.sqlite"))


@pytest.mark.parametrize(
    "options",
    [{}, {"second_look": True}, {"choices": ["Yes", "No"]}]
    + [{"reader": reader} for reader in ("auto", "detail", "compressed")]
    + [{"strategy": strategy} for strategy in ("auto", "retrieve", "scan", "all")],
    ids=str,
)
def test_yes_or_no_under_every_option(small, options):
    answer = small.answer("photos", "For the image with a truck, is there a dog?", abstain=False, **options)
    assert answer.text.startswith(("Yes", "No"))
    assert 0 <= answer.confidence <= 1


def test_every_kind_of_image_and_query(small):
    path = Path("photos/b.png")
    with Image.open(path) as file:
        picture = file.convert("RGB")
    [expected] = small.search(path, "dog")
    for images in (str(path), [path], [picture], [np.asarray(picture)], iter([picture])):
        [match] = small.search(images=images, query="dog", k=1, cache=False)
        assert (match.position, match.score) == (0, pytest.approx(expected.score, abs=1e-3))
    assert match.path is None
    for example in (path, picture, np.asarray(picture)):
        best, _ = small.search("photos", example, 2)
        assert (best.path.name, best.score) == ("b.png", pytest.approx(1, abs=1e-2))


def test_indexes_and_views(small):
    assert len(small.index("photos")) == 5
    index = small.index(images="photos", path="mine", prune=True, rebuild=True)
    assert isinstance(index, Index)
    assert list(Index.open(path="mine").paths) == list(index.paths)
    assert [Path(path).name for path in index.subset([1, 0, "trip/c.jpg"]).paths] == ["b.png", "a.png", "c.jpg"]
    view = index.filter(folder="trip", since="2023", until="2023-12")
    assert [(match.path.name, match.position) for match in small.search(view, "dog")] == [("d.jpg", 0)]
    assert small.answer(view, "Is there a dog?").considered == 1


def test_errors_have_one_base(small):
    with pytest.raises(MirageError) as bad_value:
        small.answer("photos", "Is there a dog?", k=0)
    assert isinstance(bad_value.value, ValueError)
    with pytest.raises(MirageError) as missing:
        small.search("nowhere", "dog")
    assert isinstance(missing.value, OSError)
    with pytest.raises(MirageError):
        small.search(Index.open("indexes/paper"), "dog")  # another model's


@pytest.mark.parametrize("name", PLANS)
def test_a_stored_plan_is_the_same_plan_and_runs(small, release, name):
    plan = plans.from_dict(release.value(f"plans/{name}", plans.to_dict(PLANS[name])))
    assert plan == PLANS[name] == plans.from_dict(json.loads(json.dumps(plans.to_dict(plan))))
    answer = small.answer(Index.open("indexes/small"), name, plan=plan, abstain=False, max_new_tokens=2)
    assert str(plan) in answer.plan
    assert answer.considered
