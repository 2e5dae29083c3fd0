"""Steps that read a value from each image and combine them. The reader's words are dictated."""

import random
import threading
from dataclasses import dataclass
from decimal import Decimal

import pytest
import torch

from mirage import MirageError, MirageModel
from mirage.answering.inference.cells import Cell, draws
from mirage.answering.questioning import typed
from mirage.backbones.small.counter import MOST
from mirage.plans import (
    Counted,
    Each,
    Highest,
    List,
    Lowest,
    Mean,
    Number,
    Property,
    Read,
    Shows,
    Sum,
    Tally,
    from_dict,
    to_dict,
)
from mirage.plans import language as lang
from mirage.plans.aggregates.aggregate import Aggregate, Combined
from mirage.query.grammar import Grammar, Token
from mirage.query.quantities import bounds
from mirage.readers.endpoint import EndpointReader
from mirage.readers.reader import Truncated
from tests.dictated import ByImage, cited, configure
from tests.readers.endpoints import says, serving
from tests.tiny import picture

SHEEP, SCORES = Shows("sheep"), {"sheep": [9, -9, 8, 7, -9, -9], "goats": [-9, 9, 9, -9, -9, -9], "cow": [-9] * 6}
TOTAL = Sum(SHEEP, Number())


def of_sheep(first, second, third):
    return ByImage(first, None, second, third)


def many(folder, count):
    for number in range(count):
        picture(number).save(folder / f"{number}.png")
    return [folder / f"{number}.png" for number in range(count)]


@pytest.fixture
def counter(model, monkeypatch):
    """Gives the model a counter that is nearly sure of these numbers, image by image."""

    def counter(index, *numbers, sure=0.99):
        configure(model, counter=True)
        known = {index.stored(row).numpy().tobytes(): number for row, number in enumerate(numbers)}

        def count(tokens, text):
            own = torch.tensor([known[one.numpy().tobytes()] - 1 for one in tokens])
            return (torch.eye(MOST)[own] * sure + (1 - sure) / MOST).log()

        monkeypatch.setattr(model.backbone, "count", count)

    return counter


@pytest.mark.parametrize(
    ("plan", "replies", "value", "text", "evidence"),
    [
        (TOTAL, ["Two.", "There are 5 sheep.", "1"], 8, "8, in 3 images.", [0, 2, 3]),
        (TOTAL, ["Two.", "None.", "1"], 3, "3, in 2 images.", [0, 3]),
        (TOTAL, ["Two.", "Lots.", "1"], 3, "3, in 2 images.", [0, 3]),
        (Mean(SHEEP, Number()), ["2", "5", "2"], 3, "3.00, in 3 images.", [0, 2, 3]),
        (Highest(SHEEP, Number()), ["2", "15", "1"], 15, "15, in 2.png.", [2, 0, 3]),
        (Lowest(SHEEP, Number()), ["2", "5", "1"], 1, "1, in 3.png.", [3, 0, 2]),
        (
            Sum(SHEEP, Property("price", "number")),
            ["$1.50", "Lots.", "2"],
            Decimal("3.5"),
            "3.50, in 2 images.",
            [0, 3],
        ),
        (
            Tally(SHEEP, Property("colour")),
            ["Black", "White.", "white"],
            "white",
            "White (2) and black (1).",
            [2, 3, 0],
        ),
        (Each(SHEEP, Property("breed")), ["X.", "Y", "Z"], ["x", "y", "z"], "0.png: x\n2.png: y\n3.png: z", [0, 2, 3]),
    ],
)
def test_values_are_combined_in_code(ask, model, plan, replies, value, text, evidence):
    model.pipeline.vlm = of_sheep(*replies)
    answer = ask(SCORES, plan=plan)
    assert (answer.value, answer.text, cited(answer)) == (value, text, evidence)
    assert any("could be read" in note and "2.png" in note for note in answer.notes) == ("Lots." in replies)
    assert isinstance(plan, Tally | Each) or answer.interval[0] <= value <= answer.interval[1]


def test_each_thing_is_counted_only_where_it_is(ask, model):
    model.pipeline.vlm = reader = ByImage(*[lambda prompt: "1" if "sheep" in prompt else "10"] * 4)
    answer = ask(SCORES, plan=Sum(SHEEP | Shows("goats"), Number()))
    assert (answer.value, sorted(reader.asked)) == (23, [0, 1, 2, 2, 3])
    assert {match.position: match.reply for match in answer.evidence} == {0: "1", 1: "10", 2: "11", 3: "1"}


def test_none_add_up_to_nothing(ask):
    answer = ask(SCORES, plan=Sum(Shows("cow"), Number()))
    assert (answer.value, answer.interval, answer.evidence) == (0, (0, 0), [])


def test_too_many_are_sampled_and_it_says_so_first(ask, model, tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("MIRAGE_QUIET", raising=False)
    numbers, images = random.Random(0).choices(range(1, 9), k=150), many(tmp_path, 150)
    before = []
    model.pipeline.vlm = reader = ByImage(
        *(lambda _, n=n: before.append(capsys.readouterr().err) or str(n) for n in numbers)
    )
    index = model.index(images, tmp_path / "index")
    answer = ask([9] * 150, images=index, plan=TOTAL)
    assert "Reading 60 images, which takes about 2 minutes. That is a sample: all 150 would take about 6" in before[0]
    assert len(reader.asked) == len(answer.evidence) == 60
    assert answer.interval[0] < sum(numbers) < answer.interval[1] < 1.3 * answer.interval[0]
    assert answer.text.startswith(f"About {answer.value}, going by a sample.")
    assert any("`k=150` reads them all." in note for note in answer.notes)
    assert (ask([9] * 150, images=index, plan=TOTAL).value, len(reader.asked)) == (answer.value, 60)
    assert (ask([9] * 150, images=index, plan=TOTAL, k=150).value, len(reader.asked)) == (sum(numbers), 150)


def test_a_tally_of_a_sample_gives_the_range_for_all(ask, model, tmp_path):
    model.pipeline.vlm = ByImage(*["red", "red", "blue"] * 10)
    answer = ask([9] * 30, images=many(tmp_path, 30), plan=Tally(SHEEP, Property("colour")), k=12)
    low, high = (int(word) for note in answer.notes if "Of all" in note for word in note.split() if word.isdigit())
    assert (answer.value, answer.text.endswith("in a sample."), low <= 20 <= high < 30) == ("red", True, True)


def test_sentences_are_not_tallied(ask, model):
    plan, story = Tally(SHEEP, Read("Who took the most photos?")), "Ansel Adams took the most photos."
    model.pipeline.vlm = of_sheep(story, "The one in the corner did.", "Tan")
    answer = ask(SCORES, plan=plan)
    assert (answer.value, "cannot be tallied" in answer.text, "Ansel" in answer.text) == (None, True, False)
    model.pipeline.vlm = of_sheep(story, "Tan", "Tan")
    assert ask(SCORES, plan=plan).value == "Tan"


def test_what_was_read_before_a_stop_is_not_read_again(ask, model):
    model.pipeline.vlm = reader = of_sheep("2", KeyboardInterrupt(), "1")
    with pytest.raises(KeyboardInterrupt):
        ask(SCORES, plan=TOTAL)
    reader.replies = "2", None, "5", "1"
    assert (ask(SCORES, plan=TOTAL).value, reader.asked) == (8, [0, 2, 3])
    model.pipeline.vlm = of_sheep("1", "1", "1")  # another reader, though of one class
    assert ask(SCORES, plan=TOTAL).value == 3


@pytest.mark.parametrize("reader", ["detail", "compressed"])
def test_our_own_readers_replies_last_until_their_weights_change(ask, model, readers, reader):
    configure(model, compressed_trained=True)
    first = ask(SCORES, plan=Each(SHEEP, Property("colour")), reader=reader)
    assert (ask(SCORES, plan=Each(SHEEP, Property("colour")), reader=reader), readers) == (first, [reader] * 3)
    with torch.no_grad():
        model.backbone.llm.llama.get_input_embeddings().weight.mul_(2)
    ask(SCORES, plan=Each(SHEEP, Property("colour")), reader=reader)
    assert readers == [reader] * 6


def test_readers_with_jobs_are_called_so_many_at_a_time(ask, model, tmp_path):
    barrier, running, most = threading.Barrier(3, timeout=30), set(), []

    def reply(_):
        running.add(threading.get_ident())
        most.append(len(running))
        barrier.wait()
        return "2"

    model.pipeline.vlm = ByImage(*[reply] * 9)
    model.pipeline.vlm.jobs = 3
    assert (ask([9] * 9, images=many(tmp_path, 9), plan=TOTAL).value, max(most)) == (18, 3)


def test_an_endpoint_that_fails_loses_no_reply(ask, model):
    with serving() as server:
        server.script += [says("2"), (401, {}), says("2"), says("2")]
        model.pipeline.vlm = EndpointReader(server.url, "m")
        with pytest.raises(MirageError, match="refused"):
            ask(SCORES, plan=TOTAL)
        model.pipeline.vlm = EndpointReader(server.url, "m")
        assert (ask(SCORES, plan=TOTAL).value, len(server.requests)) == (6, 4)


def test_the_counter_takes_every_image_and_the_reader_those_that_may_win(ask, model, counter, tmp_path):
    index, numbers = model.index(many(tmp_path, 30)), [2] * 27 + [7, 6, 5]
    counter(index, *numbers)
    model.pipeline.vlm = reader = ByImage(*["2"] * 27, "4", "8", "5")
    answer = ask([9] * 30, images=index, plan=Highest(SHEEP, Number()), k=3)
    assert (answer.text, sorted(reader.asked), len(answer.evidence)) == ("8, in 28.png.", [27, 28, 29], 30)
    assert any(note.startswith("27 of the 30 images were counted from the index alone.") for note in answer.notes)
    configure(model, compressed_trained=True)
    assert (ask([9] * 30, images=index, plan=TOTAL, reader="compressed").value, len(reader.asked)) == (sum(numbers), 3)


def test_a_counter_is_saved_and_goes_when_the_tokens_change(model, photos, tmp_path):
    configure(model, counter=True)
    model.save_pretrained(tmp_path / "model")
    loaded, tokens = MirageModel.from_pretrained(tmp_path / "model"), model.encode(photos)
    first, second = (one.backbone.count(tokens, one.backbone.embed(["sheep"])[0]) for one in (model, loaded))
    torch.testing.assert_close(first, second)
    torch.testing.assert_close(first.exp().sum(dim=1), torch.ones(6))
    with torch.no_grad():
        loaded.backbone.qformer.query_offsets.add_(1)
    assert not loaded.config.counter


@pytest.mark.parametrize(
    ("words", "rows"), [("exactly two", [0]), ("more than two", [2]), ("fewer than three", [0, 3]), ("twenty", [])]
)
def test_a_number_is_a_condition_on_which_every_step_agrees(ask, model, said, words, rows):
    model.pipeline.vlm, line = of_sheep("2", "5", "1"), f"[number:{words}] [sheep]"
    listed = ask(SCORES, said("WHICH_IMAGES list _", f"show {line}"))
    assert (sorted(cited(listed)) if listed.value else [], listed.unchecked) == (rows, [])
    assert ask(SCORES, said("COUNT_IMAGES count _", f"how many have {line}")).value == len(rows)
    assert ask(SCORES, said("EXISTS", f"any with {line}")).value == bool(rows)


def test_a_follow_up_keeps_the_number(ask, model, said):
    model.pipeline.vlm = ByImage("2", "2", "5", "1")
    first = ask(SCORES, said("WHICH_IMAGES list _", "show [number:exactly two] [sheep]"))
    assert cited(ask(SCORES, said("SAME", "and [goats]?"), after=first)) == [1]
    assert cited(ask(SCORES, said("SAME", "what about [number:five]?"), after=first)) == [2]
    assert from_dict(to_dict(plan := List(Counted("sheep", least=2, most=3) & ~Shows("cow")))) == plan


def test_a_vague_number_and_the_size_of_a_crowd_are_unchecked(ask, said):
    assert ask(SCORES, said("EXISTS", "any with [number:over 50] [sheep]")).unchecked == ["at least 51 sheep"]
    assert ask(SCORES, said("EXISTS", "any with [number:about ten] [sheep]")).unchecked == ["about ten"]


def test_things_are_counted_where_their_images_are_level(ask, model, said, counter, photos):
    index, scores = model.index(photos), {"sheep": [9] + [-9] * 5, "goats": [-9, 9] + [-9] * 4}
    counter(index, *[1] * 6)
    model.pipeline.vlm = ByImage("4", "2")
    things = ask(scores, said("MORE_THAN", "more [other:sheep] than [other:goats] in my photos?"), images=index)
    assert (things.value, things.text, cited(things)) == (True, "Yes. Sheep: 4. Goats: 2.", [0, 1])
    assert (
        ask(scores, said("MORE_THAN", "more photos of [other:sheep] than [other:goats]"), images=index).value is False
    )


def test_the_limits_that_words_set():
    limits = {"exactly 2": (2, 2), "over twenty": (21, None), "three or more": (3, None), "no more than two": (1, 2)}
    limits |= {"under 3": (1, 2), "3-5": (3, 5), "half a dozen": (6, 6), "a single": (1, 1), "4+": (4, None)}
    limits |= dict.fromkeys(["a few", "not two", "fewer than one", "roughly 5", "zero", "2 or 5"])
    limits |= {"more than two and fewer than five": (3, 4), "between 2 and 4": (2, 4), "six or seven": (6, 7)}
    assert {words: bounds(words) for words in limits} == limits


def test_the_number_that_a_reply_states():
    numbers = {"There are 3 dogs.": 3, "Twenty-one": 21, "$1,204.50": Decimal("1204.5"), "-4": -4, "None.": 0}
    numbers |= dict.fromkeys(["2 or 3", "No idea.", "I have no way to tell", "Many", "", "This one is blurry."])
    numbers |= {
        "I see no sheep.": 0,
        "There is no one.": 0,
        "There are 3: 2 white and 1 black.": 3,
        Truncated("1"): None,
    }
    cells = {reply: typed(reply, Read("How many?", "number")) for reply in numbers}
    assert {reply: cell and cell.value for reply, cell in cells.items()} == numbers


def test_a_refusal_is_none_of_the_choices():
    yes_no, colour = Read("Old?", "yes/no"), Read("Which?", "word", ("black", "red", "blue"))
    assert typed("I have no idea.", yes_no) is typed("I cannot tell, in black and white.", colour) is None
    assert (typed("No, it is not.", yes_no).value, typed("It is not red but blue.", colour).value) == (False, "blue")
    assert typed(Truncated("Large and"), Read("Size?", "word")) is None


def test_replies_are_ranked_as_numbers(ask, model):
    model.pipeline.vlm = of_sheep("9", "100", "10")
    assert ask(SCORES, plan=Highest(SHEEP, Property("price"))).value == 100


def test_a_thing_that_was_not_searched_for_may_be_absent(ask, model, counter, photos):
    counter(index := model.index(photos), *[2] * 6)
    configure(model, compressed_trained=True)
    totals = (ask(SCORES, images=index, plan=Sum(SHEEP, Number(one)), reader="compressed") for one in ("goats", "cow"))
    assert [total.value for total in totals] == [2, 0]


def test_a_follow_up_counts_its_own_thing(ask, model, said):
    model.pipeline.vlm = ByImage(*[lambda prompt: "7" if "goats" in prompt else "1"] * 4)
    those = ask(SCORES, said("WHICH_IMAGES list _", "[sheep]"))
    assert ask(SCORES, said("OPEN sum _ number", "[goats] in all of [those:those]"), after=those).value == 7


def test_draws_follow_each_images_own_probabilities():
    cells = {0: Cell(2, {None: 0.3, 2: 0.5, 7: 0.2}), 1: Cell(4)}
    drawn = list(draws(cells, [5], [1]))
    assert all(one[1] == one[5] == 4 for one in drawn)
    for value, prob in cells[0].probs.items():
        assert sum(one.get(0) == value for one in drawn) / len(drawn) == pytest.approx(prob, abs=0.07)


def test_a_new_step_is_one_class(ask, model):
    body = {
        "__module__": "mirage.plans.aggregates.spread",
        "verb": "take the spread of",
        "combine": lambda _, values: Combined(max(values.values()) - min(values.values()), list(values)),
    }
    spread = dataclass(frozen=True)(type("Spread", (Aggregate,), body))
    try:
        plan = Grammar().parse([Token("spread"), Token("<phrase>", "sheep"), Token("number")])
        model.pipeline.vlm = of_sheep("2", "5", "1")
        answer = ask(SCORES, plan=plan)
        assert (answer.value, "take the spread of the number" in answer.read_as) == (4, True)
    finally:
        lang.NODES.remove(spread)
