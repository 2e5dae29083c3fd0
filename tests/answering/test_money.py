"""Sums, extremes, comparisons and tables of receipts. In these texts "|" ends a line, and "||" a page."""

from decimal import Decimal

import numpy as np
import pytest

from mirage import Reader
from mirage.answering.questioning import Questioner
from mirage.media import ocr
from mirage.plans import Amount, Shows, SideBySide
from mirage.retrieval.scoring import Scores
from tests.documents import FILLER, write_pdf
from tests.tiny import picture

TOTAL, SPENT, COUNT = "OPEN best everywhere amount", "OPEN sum everywhere amount", "COUNT_IMAGES count everywhere"
LONG = "Copperfold|Invoice 41|5 May 2021|Timber 200.00|Carried forward 200.00||Brought forward 200.00|Total 345.00"
ABROAD = {
    "a": "Kornblum|Rechnung|Summe netto 200,00|MwSt 38,00|Gesamtbetrag 238,00 €",
    "b": "Bellerive|Facture|Total TTC 2 416,80 EUR",
    "c": "Hoshikawa|Receipt|Total JPY 5,000",
}


@pytest.fixture
def filed(model, tmp_path, monkeypatch):
    """Nothing looks like a receipt, so the text has to tell."""

    def index(**files):
        for name, text in files.items():
            pages = [page.replace("|", "\n") + f"\n{FILLER}" for page in text.split("||")]
            write_pdf(tmp_path / f"{name}.pdf", pages)
        return model.index(tmp_path)

    monkeypatch.setattr(Scores, "logits", lambda self, phrases, rows=None: np.full((len(rows or self._index), 1), -5.0))
    return index


def test_a_long_invoice_is_one_with_one_total_and_one_date(model, filed, said):
    index = filed(long=LONG, copy=LONG, other="Tesco|Receipt|1 May 2020|Total 1.00")
    for heading, line in [(TOTAL, "The total at [says:Copperfold]?"), (SPENT, "How much [date:in 2021]?")]:
        answer = model.answer(index, said(heading, line))
        assert (answer.text, [match.page for match in answer.evidence]) == ("345.00", [2])
        assert not any("match" in note for note in answer.notes)
    assert model.answer(index, said(SPENT, "How much [not:not] at [says:Copperfold]?")).text == "1.00"
    assert model.answer(index, said(COUNT, "How many [receipt:invoices] do I have?")).value == 2


def test_a_pdf_of_several_receipts_has_a_total_for_each(model, filed, said):
    index = filed(month=f"Tesco|Receipt|Total 3.00||{LONG}||Tesco|Receipt|Total 3.00||Tesco|REFUND|Total 1.00")
    answer = model.answer(index, said(SPENT, "How much at [says:Tesco]?"))
    assert (answer.value, answer.notes) == (Decimal("5.00"), ["Took 1 refund as negative."])
    assert model.answer(index, said(SPENT, "How much in all?")).text == "350.00, on 4 receipts."
    assert model.answer(index, said(COUNT, "How many [receipt:receipts] do I have?")).value == 4


def test_an_invoice_may_be_photographed_a_sheet_at_a_time(model, filed, said, monkeypatch, with_ocr):
    texts = iter(f"{page}|{FILLER}".replace("|", "\n") for page in LONG.split("||"))
    monkeypatch.setattr(ocr, "read_text", lambda *_: next(texts))
    index = model.index([picture(0), picture(1)], ocr=True)
    assert model.answer(index, said(SPENT, "How much at [says:Copperfold]?")).text == "345.00"


@pytest.mark.parametrize(
    ("step", "text", "value"),
    [
        ("sum", "2654.80 EUR, on 2 receipts; 5000 JPY, on 1 receipt.", ["2654.80 EUR", "5000 JPY"]),
        ("mean", "1327.40 EUR, on 2 receipts; 5000.00 JPY, on 1 receipt.", ["1327.40 EUR", "5000.00 JPY"]),
        ("highest", "2416.80 EUR, of 2 receipts; 5000 JPY, of 1 receipt.", ["2416.80 EUR", "5000 JPY"]),
        ("lowest", "238.00 EUR, of 2 receipts; 5000 JPY, of 1 receipt.", ["238.00 EUR", "5000 JPY"]),
    ],
)
def test_each_currency_has_its_own(model, filed, said, step, text, value):
    answer = model.answer(filed(**ABROAD), said(f"OPEN {step} everywhere amount", "What of my [receipt:receipts]?"))
    assert (answer.text, answer.value, answer.interval) == (text, value, None)
    assert sorted(match.reply for match in answer.evidence) == ["238.00 EUR", "2416.80 EUR", "5000 JPY"]


def test_two_currencies_are_not_compared(model, filed):
    index = filed(**ABROAD, d="Tesco|Receipt|Total 5.00 EUR", e="Tesco|Receipt|Smudge 900.00")

    def more(*shops):
        return model.answer(index, "Did I spend more?", plan=SideBySide(tuple(map(Shows, shops)), Amount(), "more"))

    assert more("bellerive", "kornblum").text == "Yes. Bellerive: 2416.80. Kornblum: 238.00."
    answer = more("hoshikawa", "kornblum")
    assert answer.value is None
    assert answer.text.endswith("cannot be compared. Hoshikawa: 5000 JPY. Kornblum: 238.00 EUR.")
    assert "leaves out 1 receipt" in more("tesco", "kornblum").text


def test_a_sum_names_all_that_it_could_not_read(model, filed, said):
    smudged = {f"s{number}": f"Tesco|Receipt {number}|Smudge 9.00" for number in range(14)}
    index = filed(a="Tesco|Receipt|Total 5.00", finnish="Tesco|Lasku|Yhteensä 124,00", **smudged)
    answer = model.answer(index, said(SPENT, "How much at [says:Tesco]?"))
    assert (answer.text, answer.interval) == ("5.00. That leaves out 14 receipts whose total could not be read.", None)
    assert all(f"{name}.pdf" in " ".join(answer.notes) for name in [*smudged, "finnish"])


@pytest.mark.parametrize(
    ("lines", "reply", "total"),
    [
        ("Tavara 100,00|ALV 24,00|Yhteensä 124,00", "124,00", Decimal("124.00")),
        ("Tavara 100,00|ALV 24,00|Yhteensä 124,00", "100,00", None),
        ("Timber 200.00|Carried forward 200.00", "200.00", None),
    ],
)
def test_our_reader_is_believed_only_where_the_text_bears_it_out(model, filed, said, monkeypatch, lines, reply, total):
    class Parrot(Reader):
        def generate(self, images, prompt, max_new_tokens):
            return reply

    model.pipeline.vlm = Parrot()
    monkeypatch.setattr(Questioner, "is_ours", True)
    answer = model.answer(filed(a=f"Kauppa|Invoice|{lines}", b=LONG), said(TOTAL, "The total at [says:Kauppa]?"))
    assert (answer.value, "cannot be told" in answer.text) == (total, total is None)


def test_a_tables_totals_add_up_by_currency(model, filed, said):
    index = filed(a=LONG, b="Souk|Receipt|Total KWD 1.255", c="Tesco|Receipt|Smudge 9.00")
    table = model.table(index, {"total": said(TOTAL, "What was the total?")})
    assert [tuple(row.values()) for row in table.select(["total", "total currency", "unread"]).to_pylist()] == [
        (None, None, None),
        (Decimal(345), None, None),
        (Decimal("1.255"), "KWD", None),
        (None, None, "total"),
    ]
