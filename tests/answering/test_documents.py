"""Questions about text, dates and videos. The readers' and OCR's words are dictated."""

from datetime import date
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from mirage import MirageModel, Reader
from mirage.index.text_search import TextSearch
from mirage.index.words import words
from mirage.media import ocr
from mirage.readers.grounding import unsupported
from mirage.results.notes import Note
from mirage.retrieval.scoring import Scores
from tests.dictated import cited
from tests.documents import FILLER, write_pdf, write_video
from tests.tiny import picture

UNREAD = Note.UNREAD.template
RECEIPTS = [
    "HARB0UR BAKERY LTD\nReceipt\nRye loaf 4.20\nSubtotal 4.20\nTotal 4.50\nCash 10.00\nChange 5.50",
    "MR. D.I.Y. HARDWARE\nReceipt\nHammer 11.00\nTotal 11.00\nNext to Harbour Bakery, on the high street of the town",
    "Watson's Pharmacy\nReceipt 02/03/2021\nPlasters 2.10\nTotal 2.10\nThank you for your custom, and call again",
    "WATSONS PHARMACY\nReceipt 19/03/2020\nSoap 1.15\nTotal 1.15\nThank you for your custom, and call again",
]


class Parrot(Reader):
    def __init__(self):
        self.reply, self.shown = "", []

    def generate(self, images, prompt, max_new_tokens):
        self.shown.append((images, prompt))
        return self.reply


@pytest.fixture
def reader(model):
    model.pipeline.vlm = Parrot()
    return model.pipeline.vlm


@pytest.fixture
def papers(model, tmp_path, monkeypatch, with_ocr):
    texts = iter(RECEIPTS)
    monkeypatch.setattr(ocr, "read_text", lambda *_: next(texts))
    topics = ["Walruses eat clams.", "Revenue in 2015 was $6,779 million, said Ann Lee.", "We shop at Tesco."]
    report = write_pdf(tmp_path / "report.pdf", [f"{topic}\n{FILLER}" for topic in topics])
    index = model.index([*map(picture, range(4)), report], ocr=True)
    monkeypatch.setattr(Scores, "logits", lambda self, phrases, rows=None: np.full((len(rows or self._index), 1), -5.0))
    return index


LIST, COUNT = "WHICH_IMAGES list everywhere", "COUNT_IMAGES count everywhere"
TOTAL, SPENT = "OPEN best everywhere amount", "OPEN sum everywhere amount"


@pytest.mark.parametrize(
    ("heading", "line", "text", "evidence"),
    [
        (LIST, "[receipt:receipt] from [says:Harbour Bakery]", "Found 2 receipts.", [0, 1]),  # despite the slip
        (LIST, "Show me the [says:Mr DIY] [receipt:receipt]", "Found 1 receipt.", [1]),
        (LIST, "[receipt:receipts] [not:not] from [says:Watsons]", "Found 2 receipts.", [0, 1]),
        (LIST, "[receipt:receipts] with [says:Harbour Bakery] [join:and] [says:hammer]", "Found 1 receipt.", [1]),
        (LIST, "[receipt:receipts] from [place:Harbour]", "Found 2 receipts.", [0, 1]),
        ("EXISTS", "Do I have a [receipt:receipt] from [says:Watsons]?", "Yes.", [2, 3]),
        ("EXISTS", "Do I have a [receipt:receipt] from [says:Tesco]?", "No.", []),  # the report is no receipt
        ("EXISTS", "Do I have a [receipt:receipt] from [says:Watsons] [date:in 2012]?", "No.", []),
        (COUNT, "How many [receipt:receipts] are from [says:Watson's Pharmacy]?", "2", [2, 3]),
        (COUNT, "How many [receipt:receipts] do I have?", "4", [2, 3, 0, 1]),
        (TOTAL, "The total at [says:Harbour Bakery Inc.]?", "4.50", [0, 1]),
        (TOTAL, "The total at [says:Harbour Pharmacy]?", 'Nothing was found that matches "Harbour Pharmacy".', []),
        (SPENT, "How much did I spend at [says:Watsons]?", "3.25, on 2 receipts.", [2, 3]),
        (SPENT, "How much did I spend at [says:Watsons] [date:in 2021]?", "2.10", [2]),
        (SPENT, "How much did I spend at [says:Watsons] and [says:Mr DIY]?", "14.25, on 3 receipts.", [1, 2, 3]),
        ("OPEN mean everywhere amount", "My average at [says:Watsons]?", "1.62, on 2 receipts.", [2, 3]),
        ("OPEN lowest everywhere amount", "Which is my cheapest [receipt:receipt]?", "1.15", [3, 0, 1, 2]),
        ("OPEN last everywhere amount", "My last total at [says:Watsons]?", "2.10", [2]),
        (LIST, "Which [document:pages] mention a [says:walrus]?", "Found 1 page.", [4]),
    ],
)
def test_a_name_is_found_by_its_text_and_no_reader_runs(model, papers, reader, said, heading, line, text, evidence):
    answer = model.answer(papers, said(heading, line))
    assert (answer.text, sorted(cited(answer)), reader.shown) == (text, sorted(evidence), [])
    assert cited(answer)[:1] == evidence[:1] or heading in (SPENT, COUNT, "EXISTS") or "average" in line
    assert (answer.found, answer.unchecked) == (not text.startswith("Nothing"), [])


def test_a_sum_is_typed_and_names_the_shop_that_was_not_found(model, papers, said):
    answer = model.answer(papers, said(SPENT, "How much at [says:Watsons] and [says:Lidl]?"))
    assert (answer.value, answer.interval) == (Decimal("3.25"), (Decimal("3.25"),) * 2)
    assert (answer.to_dict()["value"], answer.notes) == ("3.25", ['Nothing was found for "Lidl".'])
    other = model.answer(papers, said("SAME", "and at [says:Mr DIY]?"), after=answer)
    assert other.value == Decimal("11.00")


@pytest.mark.parametrize(
    ("heading", "line", "unchecked"),
    [
        ("EXISTS", "Is there a [document:page] on [walruses] [field:in landscape]?", "in landscape"),
        ("WHICH_IMAGES list _", "[walruses that eat clams] in [place:Oslo]", "Oslo"),
        ("YES_NO", "Does the [document:page] on [walruses] [unchecked:that I sent] name clams?", "that I sent"),
    ],
)
def test_a_search_of_text_drops_no_word_either(model, papers, reader, said, heading, line, unchecked):
    answer = model.answer(papers, said(heading, line))
    assert (answer.value, answer.unchecked, answer.evidence[0].page) == (None, [unchecked], 1)


def test_a_page_with_some_of_a_topics_words_is_no_yes(model, papers, said):
    topics = {"walruses eating clams": True, "walruses riding unicycles": False}
    for topic, there in topics.items():
        assert model.answer(papers, said("EXISTS", f"Is there a [document:page] on [{topic}]?")).value is there


def test_a_search_keeps_out_what_it_was_told_to(model, papers, said):
    words = said(LIST, "[receipt:receipts] [not:not] from [says:Watsons]")
    assert sorted(match.position for match in model.search(papers, words)) == [0, 1]


def test_a_sum_does_not_pass_for_the_sum_of_something_on_the_receipts(model, papers, said):
    answer = model.answer(papers, said("OPEN sum _ amount", "How much did I spend on [soap]?"))
    assert (answer.value, answer.unchecked) == (None, ["soap"])


def test_the_reader_gets_one_page_with_its_text_and_must_keep_to_it(model, papers, reader, said):
    question, reader.reply = said("OPEN", "What was the [revenue] [date:in 2015]?"), "$6779 million."
    answer = model.answer(papers, question)
    [([image], prompt)] = reader.shown
    assert (answer.text, answer.evidence[0].page, answer.evidence[0].reply) == (reader.reply, 2, reader.reply)
    assert min(image.size) >= 1024
    assert prompt.index("6,779") < prompt.index(question)
    reader.reply = "$7,000 million."
    answer = model.answer(papers, question)
    assert (answer.text, "7,000" in answer.notes[0]) == (UNREAD, True)
    assert model.answer(papers, question, abstain=False).text == reader.reply


def test_without_text_no_receipt_is_made_up(model, photos, said):
    answer = model.answer(photos, said("EXISTS", "Do I have a [receipt:receipt] from [says:Tesco]?"))
    assert (answer.value, answer.unchecked, ".[ocr]" in answer.notes[0]) == (None, ["Tesco"], True)
    assert model.answer(photos, said(SPENT, "How much did I spend at [says:Tesco]?")).value is None


def test_a_search_puts_the_words_first(model, papers, said):
    assert [
        match.page
        for match in model.search(papers, said("OPEN", "What do [walruses] eat, on which [document:page]?"), k=1)
    ] == [1]
    assert model.search(papers, said(LIST, "[receipt:receipt] from [says:Mr DIY]"))[0].position == 1


@pytest.mark.parametrize(
    ("reply", "missing"),
    [
        ("1,204.50", None),
        ("EUR 1204.5", None),
        ("204.50", "204.50"),
        ("1,204.55", "1,204.55"),
        ("2021-03-02", None),
        ("03/04/2021", "03/04/2021"),
        ("Mariane Leigh", "Leigh"),
        ("It was Marianne Lee.", None),
    ],
)
def test_what_stands_on_a_page(reply, missing):
    assert (
        unsupported(reply, "Paid EUR 1.204,50 on 02/03/21 to Mariane Lee", "Who was paid what, and when?", "name")
        == missing
    )


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(['"', "*", "(", "^", "-", ":", " OR ", " NEAR ", "\0", "dog", "é"]) | st.text(max_size=3))
)
def test_no_query_is_syntax(pieces):
    search, terms = TextSearch({0: "cat", 1: "".join(pieces), 2: "eel"}, 3), words("".join(pieces))
    for term in terms:
        assert search.loosely(term, always=True).shape == (3,)
    assert ("dog" in terms) == bool(search.scores(["dog"])[1])


@pytest.fixture
def dated(tmp_path):
    (folder := tmp_path / "dated").mkdir()
    for number, day in enumerate(["2008:10:31 23:59:59", "2001:01:02 12:00:00", "", "2008:10:01 00:00:00"]):
        exif = Image.Exif()
        exif[ExifTags.Base.DateTime] = day
        picture(number).save(folder / f"{number}.jpg", exif=exif)
    return folder


def test_a_period_filters_alone_or_with_a_subject(ask, said, dated):
    answer = ask([], said(LIST, "photos [date:from October 2008]"), dated)
    assert (answer.question, answer.text, cited(answer)) == ("photos from October 2008", "Found 2 images.", [3, 0])
    assert "from 2008-10-01 to 2008-10-31" in answer.notes[0]
    assert "1 file with no date" in answer.notes[1]
    answer = ask([-9, 9], said("COUNT_IMAGES count _", "How many show a [dog] [date:in 2008]?"), dated)
    assert (answer.text, cited(answer), answer.considered) == ("1", [3], 2)
    answer = ask([], said("EXISTS", "Is there a [dog] [date:before 1990]?"), dated)
    assert (answer.found, answer.text) == (False, "Nothing is dated up to 1989-12-31.")


def test_when_is_answered_from_the_file(ask, said, dated):
    question = said("OPEN best _ date", "When was the [dog] photo taken?")
    answer = ask([-9, 9, -9, -9], question, dated)
    assert (answer.text, answer.value) == ("2001-01-02", date(2001, 1, 2))
    assert "no date" in ask([-9, -9, 9, -9], question, dated).text


def test_the_last_is_sought_among_undated_images_if_no_dated_one_fits(model, said, dated, monkeypatch):
    def ask(*dogs):
        def shows(scores, phrases, rows=None):
            logits = np.array([[9 if int(path.stem) in dogs else -9] for path in scores._index.paths], np.float32)
            return logits if rows is None else logits[list(rows)]

        monkeypatch.setattr(Scores, "logits", shows)
        return model.answer(dated, said("OPEN last _ date", "When did I last see a [dog]?"))

    assert ask(1, 2).value == date(2001, 1, 2)
    answer = ask(2)
    assert (answer.found, cited(answer)) == (True, [2])
    assert "No image with a date fits" in answer.notes[0]
    assert not ask().found


def test_videos_can_be_left_out(ask, said, tmp_path):
    files = [write_video(tmp_path / "a.mp4", [(picture(seed), 4) for seed in range(4)]), picture(5), picture(6)]
    question = said("WHICH_IMAGES list _", "Find a [dog], [not:not counting] any [video:videos]")
    assert cited(ask([9, -9], question, files)) == cited(ask([-9, 9, -9], question, [picture(1), *files[1:]])) == [1]


def test_a_video_counts_once_and_is_cited_at_its_best_moment(ask, tmp_path):
    files = [write_video(tmp_path / "a.mp4", [(picture(seed), 4) for seed in range(4)]), picture(5), picture(6)]
    logits = [-9, 7, 9, 8, 6, -9]
    for question, text in {"How many photos show a dog?": "2", "Which photos show a dog?": "Found 2 images."}.items():
        answer = ask(logits, question, files)
        assert (answer.text, [(match.position, match.time) for match in answer.evidence]) == (text, [(0, 8), (1, None)])
    assert ask(logits[:4], "When did the crane first appear?", files[0]).text == "a.mp4 at 0:04"
    assert "a.mp4 at 0:08" in answer.to_html()


def test_a_video_with_no_date_still_says_at_which_moment(ask, said, tmp_path):
    video = write_video(tmp_path / "a.mp4", [(picture(seed), 4) for seed in range(4)])
    assert (
        ask([-20, -20, 20, -20], said("OPEN best _ date", "When did the [crane] appear?"), video).text
        == "a.mp4 at 0:08"
    )


def test_the_only_video_among_photos_is_still_one(model, said, tmp_path):
    files = [write_video(tmp_path / "a.mp4", [(picture(seed), 4) for seed in range(4)]), picture(5)]
    model.backbone.retriever.bias.data.fill_(20)
    assert model.answer(files, said("COUNT_IMAGES count _", "How many [video:videos] show a [dog]?")).text == "1"


def test_a_video_does_not_crowd_a_search(model, tmp_path):
    files = [write_video(tmp_path / "a.mp4", [(picture(seed), 4) for seed in range(4)]), picture(5)]
    assert (len(model.search(files, "dog")), len(model.search(files[0], "dog"))) == (2, 4)


def test_nothing_is_claimed_of_what_was_not_seen(ask, said, photos):
    (photos / "a.mp4").write_bytes(b"no video")
    assert not ask([-9] * 6, said("EXISTS", "Is there a [dog] in my [video:videos]?")).found
    answer = ask([-9] * 6, "Is there a dog?")
    assert (answer.text, answer.confidence) == ("No.", pytest.approx(1 - 0.5 / 7, abs=0.02))
    assert "nothing of the 1 file" in answer.notes[0]


@pytest.mark.real
def test_with_real_weights_text_is_found_among_photos_and_only_it_is_read(tmp_path, with_ocr):
    from mirage.media.samples import sample_photos
    from tests.documents import printed

    for shop, total in {"Harbour Bakery": "7.30", "Quayside Books": "18.99"}.items():
        lines = [
            shop,
            "12 Mill Lane, Whitby",
            "RECEIPT",
            ("Goods", total),
            ("TOTAL", total),
            ("Card", total),
            "Thank you",
        ]
        printed(lines).save(tmp_path / f"{shop}.png")
    model = MirageModel.from_pretrained()
    index = model.index([tmp_path, *sample_photos()[3:6]])
    assert index.store.listing.is_read.tolist() == [True, True, False, False, False]
    questions = [
        "What was the total on the Quayside Books receipt?",
        "Do I have a receipt from Tesco?",
        "Is there a cat?",
    ]
    assert [answer.text for answer in model.answer(index, questions)] == ["18.99", "No.", "Yes."]


def test_a_photo_of_the_thing_goes_before_a_page_with_a_stray_word(ask, model, tmp_path, reader):
    index = model.index(
        [picture(0), picture(1), write_pdf(tmp_path / "a.pdf", [f"Color it, and draw a cat. Our dog eats.\n{FILLER}"])]
    )
    for question, photo, position in [
        ("What color is the cat?", 0.5, 0),
        ("What is the dog eating?", 0.5, 2),  # two words side by side
        ("What is the dog eating?", 5, 0),
    ]:
        assert cited(ask([photo, -9, -9], question, index, abstain=False))[0] == position


def test_sums_and_counts_are_of_every_document_however_many(model, said, tmp_path):
    shops = [
        "Harbour Bakery",
        "HARBOURBAKERY",
        "Har bour Bakery",
        *(f"Harbour Baker{letter}" for letter in "abcdefghijkl"),
    ]
    for number in range(620):
        write_pdf(tmp_path / f"{number}.pdf", [f"{shops[number % 15]}\nReceipt {number}\nTotal 10.00\n{FILLER}"])
    write_pdf(tmp_path / "report.pdf", [f"Walruses, part {number}\n{FILLER}" for number in range(520)])
    index = model.index(tmp_path)
    assert model.answer(index, said(SPENT, "How much at [says:Harbour Bakery]?")).text == "6200.00, on 620 receipts."
    assert model.answer(index, said(COUNT, "How many [document:pages] mention [says:walruses]?")).text == "520"


def test_the_end_of_a_very_long_page_is_searched(model, said, tmp_path):
    write_pdf(tmp_path / "poster.pdf", [f"{FILLER}\n" * 800 + "Walruses", FILLER], size=(300, 10_000))
    assert model.answer(tmp_path, said(COUNT, "How many [document:pages] mention [says:walruses]?")).text == "1"


def test_words_in_a_script_that_ocr_cannot_read_get_no_plain_no(model, papers, said):
    answer = model.answer(papers, said("EXISTS", "Do I have a [receipt:receipt] from [says:Магнит]?"))
    assert (answer.value, answer.unchecked, "OCR cannot read Cyrillic" in answer.notes[0]) == (None, ["Магнит"], True)
