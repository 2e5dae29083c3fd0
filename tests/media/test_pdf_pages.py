"""A page's own text, when OCR has to add to it, and damaged pages."""

import random
import string

import pypdfium2
import pytest

from mirage import Index
from mirage.index.transcription import combined
from mirage.media import ocr
from mirage.media.garbled import is_garbled
from mirage.media.part import PARTLY_READ, Part
from mirage.media.sources import pdf, pdf_file
from mirage.media.unreadable import UnreadableImage
from tests.documents import FILLER, write_pdf

LEASE = (
    "Lease of Thistledown Cottage\nThe tenant shall keep the garden tidy.\nRent falls due on the first of each month."
)
WHOLE_PAGE = "q 300 0 0 400 0 0 cm /Scan Do Q"
FIELD = "/Subtype /Widget /T (one) /Rect [100 376 250 388]"


def text(tmp_path, written, **options):
    (part,) = pdf.parts(str(write_pdf(tmp_path / "a.pdf", [written], **options)))
    return part.text


@pytest.mark.parametrize(
    ("annotation", "form", "shown"),
    [
        (f"{FIELD} /FT /Tx /V (Quillfeather)", True, " Quillfeather"),
        (f"{FIELD} /FT /Tx /V (Quillfeather)", False, " Quillfeather"),
        (f"{FIELD} /FT /Tx /V <FEFF540D53E45C4B>", True, " 名古屋"),
        (f"{FIELD} /FT /Ch /Ff 131072 /Opt [[(NO) (Norway)] [(SE) (Sweden)]] /V (SE)", True, " Sweden"),
        ("/Subtype /FreeText /Rect [100 376 250 388] /Contents (Quillfeather)", False, " Quillfeather"),
        (f"{FIELD} /FT /Tx /V (hidden) /F 2", True, ""),
        (f"{FIELD} /FT /Tx /V (password) /Ff 8192", True, ""),
        (f"{FIELD} /FT /Btn /V /Off", True, ""),
    ],
)
def test_what_is_typed_into_a_form_stands_beside_its_label(tmp_path, annotation, form, shown):
    assert text(tmp_path, f"Name:\n{FILLER}", annotations=[annotation], form=form) == f"Name:{shown}\n{FILLER}"


@pytest.mark.parametrize(
    ("written", "under", "is_partial"),
    [
        (FILLER, "", False),
        ("Paid", "", True),
        (FILLER, WHOLE_PAGE, True),
        (FILLER, WHOLE_PAGE.replace("Scan", "Framed"), True),
        (FILLER, " ".join(f"q 300 0 0 10 0 {y} cm /Scan Do Q" for y in range(0, 400, 10)), True),
        (FILLER, "20 20 m " + "280 300 l 20 300 l " * 15 + "f", True),  # outlines
        (FILLER, "q 30 0 0 30 250 10 cm /Scan Do Q", False),  # a logo
        (f"{FILLER}\n" * 25 + FILLER, WHOLE_PAGE, False),  # a scan that is searchable
    ],
)
def test_a_page_keeps_its_text_and_says_if_it_shows_more(tmp_path, written, under, is_partial):
    assert text(tmp_path, written, under=under) == written + PARTLY_READ * is_partial


@pytest.mark.parametrize(
    "junk",
    [
        *("".join(chr(ord(one) + by) if one.isalpha() else one for one in LEASE) for by in (-29, 1, 3, 0xF000, 0x6C00)),
        "".join(f"(cid:{ord(one)})" for one in LEASE),
        "Договор аренды квартиры".encode("cp1251").decode("latin-1"),
        "Договор аренды квартиры".encode().decode("cp1252", "replace"),
        LEASE.replace("\n", " ").encode()[:96].decode("utf-16-be"),
        "l1l ~~ ;;i ^r' |l| a~e ii;i w0r1d {t} <<n",
        f"{FILLER * 9}\n" + "\ufffd" * 12,
    ],
)
def test_junk_is_known(junk):
    assert is_garbled(junk)


def test_nearly_any_shuffled_alphabet_is_known():
    draw, letters = random.Random(0), string.ascii_lowercase
    ciphers = (str.maketrans(letters, "".join(draw.sample(letters, 26))) for _ in range(200))
    assert sum(is_garbled(LEASE.translate(cipher)) for cipher in ciphers) >= 194


@pytest.mark.parametrize(
    "writing",
    [
        LEASE,
        "Die Nebenkostenabrechnung für das vergangene Jahr liegt diesem Schreiben bei.",
        "Najemca zobowiązuje się do utrzymania porządku w ogrodzie przez cały rok.",
        "Người thuê nhà phải giữ gìn khu vườn sạch sẽ và trả tiền đúng hạn.",
        "Арендатор обязан содержать сад в порядке.",
        "来月の会議は名古屋の本社で開かれる予定です。",
        "承租人應當保持花園整潔並按時繳納租金。",
        "किरायेदार बगीचे को साफ़ रखेगा।",
        "Contents . . . . . . . . 3\nRevenue ........ $ 6,779 (12.5%)\n__________\n2015 2014 2013",
    ],
)
def test_writing_is_not_taken_for_junk(writing):
    assert not is_garbled(writing)


def test_ocr_adds_to_a_pages_text_and_replaces_only_junk():
    assert combined(f"Scanned by us{PARTLY_READ}", f"{LEASE}\nScanned by US") == f"{LEASE}\nScanned by us"
    assert combined(f"Договор{PARTLY_READ}", "") == "Договор"
    assert combined(f"7KH WHQDQW VKDOO NHHS WKH JDUGHQ{PARTLY_READ}", LEASE) == LEASE


@pytest.mark.parametrize("stored", [True, False])
def test_a_page_is_searched_before_ocr_and_is_read_once(model, tmp_path, monkeypatch, with_ocr, stored):
    file, read = write_pdf(tmp_path / "a.pdf", ["Walrus", FILLER]), []
    place = tmp_path / "index" if stored else None
    monkeypatch.setattr(ocr, "read_text", lambda *_: read.append(1) or "Narwhal herd")
    assert model.search(model.index(file, place, ocr=False), '"walrus"', k=1)[0].page == 1
    for _ in range(1 + stored):
        assert (model.index(file, place, ocr=stored or "auto").text(0), read) == ("Narwhal herd\nWalrus", [1])


@pytest.mark.parametrize(
    ("damaged", "said"), [([1], "page 1"), ([2, 3], "pages 2 to 3"), ([2, 5], "page 2, all after page 4")]
)
def test_the_sound_pages_are_encoded_once_and_the_others_are_named(model, tmp_path, encoded, damaged, said):
    (folder := tmp_path / "papers").mkdir()
    file = write_pdf(folder / "a.pdf", [f"Part {number + 1}\n{FILLER}" for number in range(5)], damaged=damaged)
    write_pdf(folder / "b.pdf", [FILLER])
    sound = [number for number in range(1, 6) if number not in damaged]
    model.index(folder, tmp_path / "index")
    again = model.index(folder, tmp_path / "index")
    assert len(encoded) == len(sound) + 1
    for index in (again, Index.open(tmp_path / "index"), model.index([file, folder / "b.pdf"])):
        assert (index.notes, index.skipped) == ([f"Left out of {file} as damaged: {said}."], [])
        assert index.store.listing.page.tolist() == [*sound, 1]
        assert [int(index.text(row).split()[1]) for row in range(len(sound))] == sound
        assert index.narrowed([len(sound)]).notes == index.notes  # the lost page might have passed the filter
        assert index.subset([folder / "b.pdf"]).notes == []
    assert pdf.render(Part(str(file)), 30).size == (30, 40)


def test_pages_keep_their_numbers_in_whatever_order_they_are_asked_for(tmp_path):
    file = str(write_pdf(tmp_path / "a.pdf", [f"Part {number}" for number in range(1, 13)], damaged=[1, 2, 6, 12]))
    for number in random.Random(0).choices(range(1, 13), k=60):
        with pdf_file.opened(file) as opened:
            page = opened.page(number)
            found = page and page.get_textpage().get_text_bounded()
        assert found == (None if number in (1, 2, 6, 12) else f"Part {number}")


def test_a_pdf_with_no_sound_page_is_refused(tmp_path):
    with pytest.raises(UnreadableImage, match="all damaged"):
        pdf.check(str(write_pdf(tmp_path / "a.pdf", [FILLER], damaged=[1])))


def test_a_file_is_parsed_once_until_it_changes_or_too_much_of_it_is_held(tmp_path, monkeypatch):
    openings, start = [], pypdfium2.PdfDocument.__init__
    monkeypatch.setattr(pypdfium2.PdfDocument, "__init__", lambda *given: openings.append(1) or start(*given))
    file = str(write_pdf(tmp_path / "a.pdf", [FILLER] * 40))
    for part in pdf.parts(file):
        pdf.render(part, 30)
    assert len(openings) == 1
    write_pdf(tmp_path / "a.pdf", [LEASE] * 40)
    monkeypatch.setattr(pdf_file, "_MOST_READ", 0)
    assert {part.text for part in pdf.parts(file)} == {LEASE}
    assert len(openings) > 3
