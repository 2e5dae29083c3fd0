import json
import shutil

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mirage import MirageError
from mirage.plans import All, Any, At, Count, Date, First, Shows, Variable, Which
from mirage.plans.checking import check
from mirage.plans.vocabulary import Relation, Vocabulary
from mirage.query import decoding
from mirage.query.config import UNPLANNED, PlannerConfig
from mirage.query.planner import Planner
from mirage.query.query import Kind
from mirage.query.spelling import Spelling
from mirage.query.words import split
from mirage.training.planner.mmred_plans import VOCABULARY, gold_plan
from tests.tiny_planner import PROMPT, ROWS


@pytest.fixture
def planner(planner_folder):
    return Planner.load(planner_folder)


@pytest.mark.parametrize(
    ("text", "kind", "subject", "asked", "scans", "plan"),
    [
        ("What is the red cat doing?", Kind.OPEN, "red cat", None, False, None),
        ("What is this?", Kind.OPEN, None, None, False, None),
        ("Is the dog asleep?", Kind.YES_NO, "dog", None, False, None),
        ("How many dogs are on the sofa?", Kind.COUNT, "dogs on the sofa", None, False, None),
        ("Is there a zebra?", Kind.EXISTS, "zebra", None, False, Any(Shows("zebra"))),
        (
            PROMPT + "For the image with an okapi, is there a hair drier?",
            *(Kind.YES_NO, "okapi", "hair drier", False, Any(Shows("hair drier"), Shows("okapi"))),
        ),
        (
            "For all images with a bus, do all of them contain a kite?",
            *(Kind.YES_NO, "bus", "kite", True, All(Shows("kite"), Shows("bus"))),
        ),
        (
            "In the photo with the bus, is there a kite but no cat?",
            *(Kind.YES_NO, "bus", "kite", False, Any(Shows("kite") & ~Shows("cat"), Shows("bus"))),
        ),
        ("How many photos have no dog?", Kind.COUNT_IMAGES, "dog", None, True, Count(~Shows("dog"))),
        ("When did the crane first appear?", Kind.OPEN, "crane", None, True, First(Shows("crane"), Date())),
        ("Which photo has the most dogs?", Kind.OPEN, "dogs", None, True, None),
    ],
)
def test_a_planner_reads_what_it_was_taught_with_nouns_that_it_never_met(
    planner, text, kind, subject, asked, scans, plan
):
    question = planner.read(text)
    assert (question.text, question.kind, question.subject, question.asked) == (text, kind, subject, asked)
    assert (question.needs_every_image, question.plan, question.notes) == (scans, plan, ())


def test_what_must_be_absent_is_kept_apart_from_the_subject(planner):
    question = planner.read("What is the cat without a leash doing?")
    assert (question.subject, question.without) == ("cat", ("leash",))


def test_a_thing_that_no_plan_holds_is_named_and_the_question_goes_to_the_reader(planner, monkeypatch):
    monkeypatch.setattr(decoding.Decoding, "sighting", lambda *_: None)  # as a planner of an earlier release has none
    question = planner.read("In the photo with the bus, is there a kite but no cat?")
    assert (question.subject, question.asked, question.plan) == ("bus", None, None)
    assert question.notes == ('"cat" was left out in reading the question.',)


def test_there_is_no_verdict_on_all_images_from_a_plan_that_leaves_a_thing_out(planner, monkeypatch):
    monkeypatch.setattr(decoding.Decoding, "plan", lambda *_: All(Shows("kite")))
    question = planner.read("For all images with a bus, do all of them contain a kite?")
    assert (question.needs_every_image, question.plan) == (True, None)
    assert question.notes == ('"bus" was left out in reading the question.',)


def test_a_plan_over_lists_needs_them_declared(planner):
    text = "In which room was Jonh at step 12?"
    assert planner.read(text, VOCABULARY).plan == gold_plan("char_at_frame", person="John", step=12)
    assert planner.read(text).plan is None
    assert planner.read("In which room was Bob at step 12?", VOCABULARY).plan is None
    assert planner.read("In which room was John at step 0?", VOCABULARY).plan is None


def test_lists_may_hold_other_values(planner):
    person, room = Variable("person", ("Ana Maria", "Wei")), Variable("room", ("Attic", "Living Room"))
    vocabulary = Vocabulary((person, room), (Relation("person", "in the", "room"),))
    plan = planner.read("In which room was Ana Maria at step 3?", vocabulary).plan
    assert plan == At(3, Which(room, Shows("Ana Maria", "in the", room)))


def test_find_overrides_the_subject(planner):
    question = planner.read("How many photos show a dog?", find="brown dog")
    assert (question.subject, question.plan) == ("brown dog", Count(Shows("brown dog")))


def test_a_long_question_says_which_part_was_read(planner):
    question = planner.read("word " * 1900 + ". Is there a dog? " + "word " * 1900)
    assert (question.kind, question.subject) == (Kind.EXISTS, "dog")
    assert question.notes == ('The question is long, so what to look for was read from "Is there a dog?".',)


@pytest.mark.parametrize("text", ["a" * 20_000, "?! " * 6000, "猫" * 20_000, "[SEP] [CLS]", "\u200b", "9" * 5000])
def test_odd_text_is_read_without_failing(planner, text):
    assert planner.read(text, VOCABULARY).text == text.strip()


def test_a_mended_noun_is_reported_and_a_name_is_left_alone(planner, tmp_path):
    planner.spelling = Spelling(["bicycle"])
    planner.save(tmp_path, with_encoder=True)
    planner = Planner.load(tmp_path)
    question = planner.read("How many photos show a bicylce?")
    assert question.plan == Count(Shows("bicycle"))
    assert '"bicylce" was read as "bicycle"' in question.notes[0]
    assert planner.read("Is there a Bicylce?").subject == "bicylce"
    assert planner.read("Is there a bicylce?", find="bicylce").notes == ()


WORDS = sorted({word for _, text in ROWS for word in split(text)})


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.one_of(st.lists(st.sampled_from(WORDS), min_size=1).map(" ".join), st.text().filter(str.strip)))
def test_any_text_gives_a_usable_reading_and_a_valid_plan_or_none(planner, monkeypatch, text):
    monkeypatch.setattr(decoding, "_LEAST_CHANCE", 0)  # so that the grammar alone keeps plans valid
    question = planner.read(text, VOCABULARY)
    assert question.subject is None or question.subject.strip()
    assert question.subject or question.kind not in (Kind.EXISTS, Kind.WHICH_IMAGES)
    assert question.plan is None or check(question.plan)


def test_padding_changes_nothing(planner):
    short, long = ([decoding.Word(word) for word in split(text)] for text in ("Is there a dog?", PROMPT))
    alone, padded = (planner.network.encode(planner.pieces(batch)) for batch in ([short], [short, long]))
    torch.testing.assert_close(padded.tags[0, : len(short)], alone.tags[0], atol=1e-4, rtol=0)
    kinds = torch.tensor([[0, 3, 5]])
    together = planner.network.decode(padded, kinds.repeat(2, 1))[0][:1]
    torch.testing.assert_close(together, planner.network.decode(alone, kinds)[0], atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 3}, "Upgrade"),
        ({"model_type": "bert"}, "does not describe a planner"),
        ({"rank": 3}, "does not fit"),
        ({"rank": "many"}, "whole number"),
        ({"colour": 1}, "colour"),
        ({"kinds": [UNPLANNED]}, "no-plan"),
    ],
)
def test_a_wrong_config_is_refused(planner_folder, tmp_path, change, message):
    file = shutil.copytree(planner_folder, tmp_path / "copy") / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(MirageError, match=message):
        Planner.load(file.parent)


@pytest.mark.parametrize("name", ["model.safetensors", "spelling.json", "encoder/tokenizer.json"])
def test_a_damaged_file_is_refused(planner_folder, tmp_path, name):
    (shutil.copytree(planner_folder, tmp_path / "copy") / name).write_bytes(b"{")
    with pytest.raises(MirageError, match="Cannot"):
        Planner.load(tmp_path / "copy")


def test_a_config_saved_on_windows_reads_the_same(planner_folder, tmp_path):
    text = (planner_folder / "config.json").read_text()
    (tmp_path / "config.json").write_text(text, encoding="utf-16", newline="\r\n")
    assert PlannerConfig.read(tmp_path / "config.json") == PlannerConfig.read(planner_folder / "config.json")


def test_saving_spares_another_model(planner, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(MirageError, match="another kind of model"):
        planner.save(tmp_path)
