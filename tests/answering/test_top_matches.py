"""What retrieval keeps, cites and says, for retriever logits that the test dictates."""

import json
from dataclasses import replace

import pytest
import torch

from mirage import MirageError
from mirage.config.calibration import Blend, Verdict
from mirage.query.query import passed_on
from tests.dictated import DIFFER, OPEN, UNSURE, cited, configure
from tests.tiny import picture

ABSENT = [-9, -7, -8, -9, -9, -9]


@pytest.mark.parametrize(
    ("logits", "k", "kept"),
    [
        ([-9, 6, -9, 1, -9, -9], None, [1]),
        ([-9, 5, -9, 6, -9, -9], None, [3, 1]),
        ([-9, 1, -0.5, -9, -9, -9], None, [1]),
        ([5] * 6, None, [0, 1, 2]),
        ([5] * 6, 5, [0, 1, 2, 3, 4]),
        ([-9, 5, -9, 6, -9, -9], 1, [3]),
        ([-9, -9, -9, 6, -9, -9], 4, [3]),
    ],
)
def test_the_retriever_chooses_how_many_to_keep(ask, logits, k, kept):
    answer = ask(logits, k=k)
    assert (cited(answer), answer.found, answer.considered, answer.confidence) == (kept, True, 6, None)
    assert answer.evidence[0].score == pytest.approx(float(torch.tensor(logits[kept[0]]).sigmoid()))


@pytest.mark.parametrize(
    ("question", "found", "text"),
    [
        (OPEN, False, 'Nothing was found that matches "dog".'),
        ("Is the dog asleep?", False, 'Nothing was found that matches "dog".'),
        ("Which photos show a dog?", False, 'No image was found where "dog" is seen.'),
        ("Is there a dog?", True, "No."),
        ("How many dogs are there?", True, "0"),
        ("How many photos show a dog?", True, "0"),
    ],
)
def test_what_is_absent_is_never_cited(ask, question, found, text):
    answer = ask(ABSENT, question)
    assert (answer.found, str(answer), answer.evidence) == (found, text, [])


def test_without_abstaining_the_best_guess_is_given_with_little_confidence(ask):
    answer = ask(ABSENT, "Is the dog asleep?", abstain=False)
    assert (answer.found, cited(answer)) == (False, [1])
    assert answer.text in (f"Yes. {UNSURE}", f"No. {UNSURE}")
    assert answer.confidence == pytest.approx(0.5, abs=0.01)


def test_in_a_larger_collection_a_match_must_be_better_or_have_company(ask):
    assert ask([0.1, -9], images=[picture(0)] * 2).found
    assert ask([0.1] * 30 + [-7] * 30, images=[picture(0)] * 60).found
    lonely = ask([0.1] + [-7] * 59, images=[picture(0)] * 60)
    assert not lonely.found
    assert "doubtful match" in lonely.notes[0]


def test_a_match_counts_for_less_when_the_phrase_scores_high_everywhere(ask):
    images = [picture(0)] * 30
    assert ask([1] + [-9] * 29, images=images).found
    assert not ask([1] + [-4] * 29, images=images).found
    assert ask([5] * 30, images=images).found  # a thing that is in every photo is no background


@pytest.mark.parametrize(
    ("best", "said", "question", "reranks", "cites"),
    [
        (1, -5, OPEN, 1, False),
        (-2, 5, OPEN, 1, True),
        (6, -9, OPEN, 0, True),
        (-6, 9, OPEN, 0, False),
        (6, -12, "Is there a dog?", 1, False),
    ],
)
def test_the_reader_settles_what_the_retriever_cannot(ask, model, reader_logits, best, said, question, reranks, cites):
    configure(model, verdict=Verdict(look=Blend(reader=1)))
    asked = reader_logits(said)
    assert bool(ask([best, -9, -9, -9, -9, -9], question).evidence) == cites
    assert asked == [("detail", 0, "dog")] * reranks


@pytest.mark.parametrize(("said", "kept"), [([-9, 9], [1]), ([-9, -9, 9], [2]), ([-9, -9, -9], [])])
def test_a_match_that_the_reader_turns_down_gives_way_to_the_next(ask, model, reader_logits, said, kept):
    configure(model, verdict=Verdict(look=Blend(reader=1)))
    asked = reader_logits(*said)
    assert (cited(ask([-2.5, -2.6, -2.7, -7, -7, -7])), len(asked)) == (kept, len(said))


def test_a_yes_is_spelt_as_the_choices_are(ask):
    assert ask([9, *ABSENT[1:]], "Is there a dog?").text == "Yes."
    assert ask([9, *ABSENT[1:]], "Is there a dog?", choices=["YES", "NO"]).text == "YES"


@pytest.mark.parametrize(
    ("reply", "digits"),
    [
        ("There are three.", "3"),
        ("About 1,200", "1200"),
        ("No dogs.", "0"),
        ("No doubt: twenty-five", "25"),
        ("Two hundred", "200"),
    ],
)
def test_a_count_is_digits_and_rests_on_one_image(ask, model, monkeypatch, reply, digits):
    monkeypatch.setattr(model.backbone.llm, "generate", lambda *_: (reply, True))
    answer = ask([5, 6, 5, -9, -9, -9], "How many dogs are on the sofa?")
    assert (answer.text, cited(answer)) == (digits, [1])
    assert "best match" in answer.notes[0]


def test_a_reply_with_no_number_still_gives_one(ask, model, monkeypatch):
    monkeypatch.setattr(model.backbone.llm, "generate", lambda *_: ("Lots.", True))
    assert ask([5] * 6, "How many dogs are on the sofa?").text.isdigit()


def test_choices_bind_the_reply(ask):
    answer = ask([5] * 6, choices=["running", "<image>", "lying down"])
    assert answer.text in ("running", "<image>", "lying down")
    assert 1 / 3 <= answer.confidence <= 1


def test_strategy_all_reads_every_image_in_the_inputs_order(ask, model, monkeypatch):
    prompts = []
    monkeypatch.setattr(model.backbone.llm, "generate", lambda pieces, _: prompts.append(pieces) or ("", True))
    images = [picture(seed, (32, 32)) for seed in range(3)]
    assert cited(ask([-9, -7, -8], images=images, strategy="all")) == [1, 2, 0]
    shown = [piece for piece in prompts[0] if isinstance(piece, torch.Tensor)]
    torch.testing.assert_close(shown, [model.backbone.llm.detail(image) for image in images])


def test_when_the_context_is_full_the_best_are_read_and_the_answer_says_so(ask):
    answer = ask(list(range(100)), images=[picture(0)] * 100, strategy="all")
    assert 10 < len(answer.evidence) < 100
    assert cited(answer) == list(range(99, 99 - len(answer.evidence), -1))
    assert f"Only {len(answer.evidence)} of 100" in answer.notes[0]


def test_a_long_question_is_read_whole_or_refused_before_encoding(ask, model, monkeypatch, encoded):
    monkeypatch.setattr(
        model.pipeline, "parse", lambda text, find, *_: passed_on(text, find)
    )  # the tiny planner makes anything of a ramble
    with pytest.raises(MirageError, match="limit of 512"):
        ask([5] * 6, "I was out. " * 200 + OPEN, find="dog", strategy="retrieve")
    assert not encoded
    prompts, question, embed = [], "I was out. " * 20 + OPEN, model.backbone.llm.embed
    monkeypatch.setattr(model.backbone.llm, "embed", lambda pieces: prompts.append(pieces) or embed(pieces))
    ask([5] * 6, question, find="dog", strategy="all")
    assert model.backbone.llm.prompt.tokenizer.decode(prompts[0][-2]).startswith(question)


def test_a_question_that_names_nothing_is_searched_for_whole(ask):
    answer = ask({"What is this?": [-9, -9, -9, -9, -5, -9]}, "What is this?")
    assert cited(answer) == [4]
    assert "names nothing to look for" in answer.notes[0]


@pytest.mark.parametrize("question", [OPEN, "Is the dog asleep?", "How many legs does the dog have?"])
def test_a_lone_image_is_read_whatever_the_retriever_says(ask, readers, question):
    answer = ask([-30], question, [picture(0)])
    assert (answer.found, cited(answer), readers[0]) == (True, [0], "detail")


@pytest.mark.parametrize(
    ("replies", "text"),
    [
        (["Running.", "The dog is running.", "It is running"], "Running."),
        (["Running.", "Sleeping.", "Running."], f"Running. {DIFFER}"),
        (["Running", "Running and barking.", "Running"], f"Running. {DIFFER}"),
    ],
)
def test_each_image_is_read_alone_and_the_text_says_if_they_differ(ask, model, monkeypatch, replies, text):
    shown = []

    def generate(pieces, _):
        shown.append(sum(isinstance(piece, torch.Tensor) for piece in pieces))
        return replies[len(shown) - 1], True

    monkeypatch.setattr(model.backbone.llm, "generate", generate)
    answer = ask([5, 7, 6, -9, -9, -9], images=[picture(seed, (32, 32)) for seed in range(6)])
    assert (answer.text, cited(answer), shown) == (text, [1, 2, 0], [1, 1, 1])
    assert [match.reply for match in answer.evidence] == replies
    assert all(reply in answer.to_html() for reply in replies)


def test_an_original_that_has_gone_or_changed_is_reported(ask, model, photos, tmp_path):
    index = model.index(photos, tmp_path / "index")
    (photos / "0.png").unlink()
    picture(99).save(photos / "1.png")
    answer = ask([6, 6, 5, 5, -9, -9], images=index, k=1)
    assert cited(answer) == [2]
    assert "0.png: no such file" in answer.notes[-2]
    assert "1.png: changed since" in answer.notes[-1]
    for question in (OPEN, "Is there a dog?"):
        answer = ask([6, *ABSENT[1:]], question, images=index)
        assert "cannot be opened" in answer.notes[-1]
        assert "cannot be opened" in answer.to_html()


def test_the_compressed_reader_is_refused_until_trained_and_then_needs_no_original(ask, model, photos, monkeypatch):
    with pytest.raises(MirageError, match="untrained"):
        ask([5] * 6, reader="compressed")
    model.config = replace(model.config, compressed_trained=True)
    index, prompts = model.index(photos), []
    (photos / "1.png").unlink()
    generate = model.backbone.llm.generate
    monkeypatch.setattr(model.backbone.llm, "generate", lambda pieces, n: prompts.append(pieces) or generate(pieces, n))
    assert cited(ask([-9, 5, -9, -9, -9, -9], images=index, reader="compressed")) == [1]
    (shown,) = [piece for piece in prompts[0] if isinstance(piece, torch.Tensor)]
    torch.testing.assert_close(shown, model.backbone.project(index.tokens(1)[None])[0])
    assert len(shown) == 32


@pytest.mark.parametrize(
    "options",
    [
        {"k": 0},
        {"k": 1.5},
        {"reader": "x"},
        {"strategy": "x"},
        {"prior": "x"},
        {"choices": "ab"},
        {"choices": ["a", "A"]},
        {"find": ""},
    ],
    ids=json.dumps,
)
def test_bad_options_are_refused_by_name_before_encoding(ask, encoded, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ask([5] * 6, **options)
    assert not encoded
