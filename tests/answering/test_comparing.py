"""Comparisons of things in different images. The scores and the reader's words are dictated."""

import itertools
import math
import random
from datetime import date

import pytest
from PIL import Image

from mirage import MirageError, Reader
from mirage.answering.inference.cells import Cell, related
from mirage.plans import Date, Number, Property, Read, Shows, SideBySide, from_dict, to_dict
from tests.dictated import ByImage, cited
from tests.tiny import picture

BUS, TRAIN, TRAM = Shows("bus"), Shows("train"), Shows("tram")
SCORES = {name: [9 if row == own else -9 for row in range(6)] for own, name in enumerate(["bus", "train", "tram"])}
SCORES |= {"cow": [-9] * 6, "pig": [-9] * 6}
COLOUR = Property("colour")


@pytest.mark.parametrize(
    ("value", "relation", "replies", "wanted", "text"),
    [
        (COLOUR, "same", ["Red.", "The train is red."], True, "Yes. Bus: red. Train: red."),
        (COLOUR, "same", ["Silver", "gray"], True, "Yes. Bus: grey. Train: grey."),
        (COLOUR, "same", ["Red.", "Blue."], False, "No. Bus: red. Train: blue."),
        (COLOUR, "different", ["Red.", "Blue."], True, "Yes. Bus: red. Train: blue."),
        (COLOUR, "both", ["Red.", "Blue."], ["red", "blue"], "Bus: red. Train: blue."),
        (Property("towing"), "same", ["The bus is towing a car.", "Car"], True, "Yes. Bus: car. Train: car."),
        (Number(), "more", ["3", "two"], True, "Yes. Bus: 3. Train: 2."),
        (Number(), "more", ["2", "2"], False, "No. Bus: 2. Train: 2."),
        (Number(), "less", ["3", "2"], False, "No. Bus: 3. Train: 2."),
        (Number(), "greatest", ["3", "10"], "train", "Train. Bus: 3. Train: 10."),
        (Number(), "smallest", ["3", "10"], "bus", "Bus. Bus: 3. Train: 10."),
        (Number(), "greatest", ["3", "3"], None, "They are level. Bus: 3. Train: 3."),
        (Number(), "difference", ["3", "1"], 2, "They differ by 2. Bus: 3. Train: 1."),
        (Property("height"), "more", ["9", "10"], False, "No. Bus: 9. Train: 10."),
        (Number(), "difference", ["3", "10"], 7, "They differ by 7. Bus: 3. Train: 10."),
    ],
)
def test_each_side_is_read_from_its_own_image(ask, model, value, relation, replies, wanted, text):
    model.pipeline.vlm = ByImage(*replies)
    answer = ask(SCORES, plan=SideBySide((BUS, TRAIN), value, relation))
    assert (answer.value, answer.text, cited(answer), answer.confidence) == (wanted, text, [0, 1], None)
    assert all(match.reply.split()[-1] in text for match in answer.evidence)


def test_how_many_more_adds_up_every_image_of_each_thing(ask, model):
    model.pipeline.vlm = ByImage("3", "2", "4")
    scores = {"bus": [9, -9, 9, -9, -9, -9], "train": SCORES["train"]}
    answer = ask(scores, plan=SideBySide((BUS, TRAIN), Number(), "difference"))
    assert (answer.text, sorted(cited(answer))) == ("They differ by 5. Bus: 7. Train: 2.", [0, 1, 2])


def test_three_sides(ask, model, said):
    model.pipeline.vlm = ByImage("red", "red", "blue")
    line = "do the [bus], the [train] and the [tram] share a [value:color]"
    answer = ask(SCORES, said("OPEN compare _ _ also _ <question> same", line))
    assert (answer.text, cited(answer)) == ("No. Bus: red. Train: red. Tram: blue.", [0, 1, 2])


def test_every_side_that_is_missing_is_named_and_nothing_is_read(ask, model):
    model.pipeline.vlm = ByImage()
    answer = ask(SCORES, plan=SideBySide((Shows("cow"), BUS, Shows("pig")), COLOUR, "same"))
    assert (answer.found, answer.value, cited(answer)) == (False, None, [0])
    assert answer.text == 'Nothing was found that matches "cow" and "pig".'


@pytest.mark.parametrize(
    ("value", "reply"), [(COLOUR, "A tram."), (Number(), "Several"), (Property("make"), "Unclear.")]
)
def test_a_reply_of_another_type_is_no_value(ask, model, value, reply):
    model.pipeline.vlm = ByImage("2 red", reply)
    answer = ask(SCORES, plan=SideBySide((BUS, TRAIN), value, "same"))
    assert (answer.value, answer.text) == (None, 'Nothing could be read for "train".')


def test_a_side_may_be_missing_from_a_lone_image(ask, model, photos):
    model.pipeline.vlm = ByImage("red")
    answer = ask(SCORES, plan=SideBySide((BUS, Shows("cow")), COLOUR, "same"), images=[photos / "0.png"])
    assert answer.text == 'Nothing was found that matches "cow".'


def dated(folder, *times, positions=()):
    for row, (time, position) in enumerate(itertools.zip_longest(times, positions)):
        exif = Image.Exif()
        if time:
            exif[306] = time
        if position:
            north, east = position
            exif.get_ifd(0x8825).update({1: "NS"[north < 0], 2: (abs(north), 0, 0), 3: "E", 4: (east, 0, 0)})
        picture(row).save(folder / f"{row}.jpg", exif=exif)
    return [folder / f"{row}.jpg" for row in range(len(times))]


@pytest.mark.parametrize(
    ("heading", "line", "second", "wanted"),
    [
        ("date less", "was the [bus] before the [train]", "2020:03:05 08:00:00", True),
        ("date less", "was the [bus] before the [train]", "2020:03:01 08:00:00", False),
        ("date less", "was the [bus] before the [train]", "2020:03:01 10:00:00", True),
        ("date same", "[bus] and [train] on the same [value:day]?", "2020:03:01 10:00:00", True),
        ("date same", "[bus] and [train] in the same [value:month]?", "2021:03:01 10:00:00", False),
        ("date same", "[bus] and [train] in the same [value:year]?", "2020:12:01 10:00:00", True),
        ("date difference", "days between [bus] and [train]", "2020:02:28 10:00:00", 2),
        ("date both", "dates of [bus] and [train]", "2020:02:28 10:00:00", [date(2020, 3, 1), date(2020, 2, 28)]),
    ],
)
def test_dates_are_the_files(ask, said, tmp_path, heading, line, second, wanted):
    images = dated(tmp_path, "2020:03:01 09:00:00", second)
    assert ask(SCORES, said(f"OPEN compare _ _ {heading}", line), images=images).value == wanted


def test_a_side_with_no_date_is_named(ask, tmp_path):
    images = dated(tmp_path, "2020:03:01 09:00:00", None)
    answer = ask(SCORES, plan=SideBySide((BUS, TRAIN), Date(), "less"), images=images)
    assert (answer.value, answer.text) == (None, 'The file that shows "train" has no date.')


def test_places_are_the_files_positions(ask, said, tmp_path):
    question = said("OPEN compare _ _ place same", "were the [bus] and the [train] in the same place")
    near = ask(SCORES, question, images=dated(tmp_path, None, None, positions=[(-33.5, 151), (-33.501, 151)]))
    assert near.text == "Yes. Bus: {0}. Train: {0}.".format("Glenorie, New South Wales, Australia")
    images = dated(tmp_path, None, None, positions=[(0, 10), (1, 10)])
    far = ask(SCORES, question, images=images)
    assert far.value is False
    assert "111.2 km apart" in far.notes[-1]  # a degree of a great circle
    country = ask(SCORES, said("OPEN compare _ _ place same", "[bus] and [train] in the same country"), images=images)
    assert country.text == "No. Bus: Gabon. Train: Equatorial Guinea."


def test_an_open_comparison_goes_whole_to_a_reader_that_takes_several(ask, model, said):
    class Several(Reader):
        most, asked = 64, ()

        def generate(self, images, prompt, max_new_tokens):
            self.asked += ((len(images), prompt.splitlines()[0]),)
            return "The train is."

        def capacity(self, prompt, max_new_tokens):
            return self.most

    model.pipeline.vlm = reader = Several()
    question = said("OPEN compare _ _ <question> greatest", "Which is [value:older], the [bus] or the [train]?")
    answer = ask(SCORES, question)
    assert (answer.value, cited(answer), reader.asked) == ("train", [0, 1], ((2, question),))
    model.pipeline.vlm = None
    ours = ask(SCORES, question)
    assert (ours.value, cited(ours), ours.notes) == (None, [0, 1], ["`vlm` names a stronger one."])
    model.pipeline.vlm, reader.most = reader, 1
    assert (ask(SCORES, question).value, len(reader.asked)) == (None, 1)


@pytest.mark.parametrize("seed", range(10))
def test_the_reply_is_the_likeliest_and_agrees_with_its_values(seed):
    draw = random.Random(seed)
    weights = [[draw.random() ** 3 for _ in range(5)] for _ in range(draw.choice([2, 3]))]
    probs = [{value: weight / sum(own) for value, weight in enumerate(own)} for own in weights]
    reply, values = related(list(map(Cell.likeliest, probs)), lambda values: len(set(values)) == 1, alike=3)
    same = sum(math.prod(own[value] for own in probs) for value in range(5))
    assert reply.probs[True] == pytest.approx(3 * same / (3 * same + 1 - same))
    assert reply.value == (reply.probs[True] > 0.5) == (len(set(values)) == 1)


def test_it_is_stored_and_checked():
    plan = SideBySide((BUS, TRAIN & ~TRAM, TRAM), Date("year"), "same")
    assert from_dict(to_dict(plan)) == plan
    for sides, value, relation in [
        ((BUS,), COLOUR, "same"),
        ((BUS, TRAM), COLOUR, "open"),
        ((BUS, TRAM), Read("?"), "x"),
    ]:
        with pytest.raises(MirageError):
            to_dict(SideBySide(sides, value, relation))
