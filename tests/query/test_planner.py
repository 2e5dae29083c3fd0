import json
import shutil

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from xxhash import xxh64_hexdigest

from mirage import MirageError
from mirage.plans import All, Any, At, Best, Count, Date, First, Number, Read, Shows, Variable, Which
from mirage.plans.checking import check
from mirage.plans.vocabulary import Relation, Vocabulary
from mirage.query import decoding
from mirage.query import planner as module
from mirage.query.config import UNPLANNED, PlannerConfig
from mirage.query.planner import Planner
from mirage.query.spelling import Spelling
from mirage.query.words import split
from mirage.results.notes import Note
from mirage.training.planner.mmred_plans import VOCABULARY, gold_plan
from tests.tiny_planner import PROMPT, ROWS


@pytest.fixture
def planner(planner_folder):
    return Planner.load(planner_folder)


BUS, KITE = Shows("bus"), Shows("kite")


@pytest.mark.parametrize(
    ("text", "plan"),
    [
        ("What is the red cat doing?", Best(Shows("red cat"), Read("What is the red cat doing?"))),
        ("What colour is the bus?", Best(BUS, Read("What colour is the bus?", "word"))),
        ("What is this?", Best(None, Read("What is this?"))),
        ("Is the bus asleep?", Best(BUS, Read("Is the bus asleep?", "yes/no"))),
        ("How many dogs are there?", Best(Shows("dogs"), Number("dogs"), granted=False)),
        ("Is there a zebra?", Any(Shows("zebra"))),
        (PROMPT + "For the image with an okapi, is there a hair drier?", Best(Shows("okapi"), Shows("hair drier"))),
        ("For all images with a bus, do all of them contain a kite?", All(KITE, BUS)),
        ("In the photo with the bus, is there a kite but no cat?", Best(BUS, KITE & ~Shows("cat"))),
        ("How many photos have no dog?", Count(~Shows("dog"))),
        ("When did the crane first appear?", First(Shows("crane"), Date())),
        ("Which photo has the most dogs?", None),
    ],
)
def test_a_planner_reads_what_it_was_taught_with_nouns_that_it_never_met(planner, text, plan):
    query = planner.read(text)
    assert (query.prompt, query.plan, query.filters, query.unchecked, query.notes) == (text, plan, (), (), ())


def test_what_must_be_absent_is_kept_apart_from_the_subject(planner):
    query = planner.read("What is the cat without a leash doing?")
    assert (query.subject, query.plan.where) == ("cat", Shows("cat") & ~Shows("leash"))


def test_a_thing_that_the_plan_leaves_out_is_unchecked(planner, monkeypatch):
    monkeypatch.setattr(decoding.Decoding, "plan", lambda *_: All(KITE))
    assert planner.read("For all images with a Bus, do all of them contain a kite?").unchecked == ("Bus",)


def test_a_copy_of_an_earlier_default_planner_gives_way_to_todays(planner, planner_folder, tmp_path, monkeypatch):
    planner.network.form.bias.data += 1
    planner.save(tmp_path, with_encoder=True)
    monkeypatch.setattr(module, "_EARLIER_DEFAULTS", {xxh64_hexdigest((tmp_path / "model.safetensors").read_bytes())})
    monkeypatch.setattr(module, "planner_of", lambda _: planner_folder)
    loaded = Planner.load(tmp_path)
    assert torch.equal(loaded.network.form.bias, Planner.load(planner_folder).network.form.bias)
    assert loaded.encoder_folder == tmp_path / "encoder"  # so it still needs no network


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
    assert question.plan == Any(Shows("dog"))
    assert question.notes == (Note.EXCERPT(part="Is there a dog?"),)


@pytest.mark.parametrize("text", ["a" * 20_000, "?! " * 6000, "猫" * 20_000, "[SEP] [CLS]", "\u200b", "9" * 5000])
def test_odd_text_is_read_without_failing(planner, text):
    assert planner.read(text, VOCABULARY).prompt == text.strip()


def test_a_mended_noun_is_reported_and_a_name_is_left_alone(planner, tmp_path):
    planner.spelling = Spelling(["bicycle"])
    planner.save(tmp_path, with_encoder=True)
    planner = Planner.load(tmp_path)
    question = planner.read("How many photos show a bicylce?")
    assert question.plan == Count(Shows("bicycle"))
    assert question.notes == (Note.MENDED(typed="bicylce", mended="bicycle"),)
    assert planner.read("Is there a Bicylce?").subject == "bicylce"
    assert planner.read("Is there a bicylce?", find="bicylce").notes == ()


WORDS = sorted({word for _, spans in ROWS for span in spans for word in span.words})


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.one_of(st.lists(st.sampled_from(WORDS), min_size=1).map(" ".join), st.text().filter(str.strip)))
def test_any_text_gives_a_usable_reading_and_a_valid_plan_or_none(planner, monkeypatch, text):
    monkeypatch.setattr(decoding, "_LEAST_PROBABILITY", 0)  # so that the grammar alone keeps plans valid
    question = planner.read(text, VOCABULARY)
    assert question.subject is None or question.subject.strip()
    assert (question.plan is None) == (question.problem is not None)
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
        ({"format_version": 4}, "Upgrade"),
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
