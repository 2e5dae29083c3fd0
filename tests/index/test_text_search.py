"""Finding words in any script."""

import random
import sqlite3
import unicodedata

import numpy as np
import pytest

from mirage import Index
from mirage.index.text_search import TextSearch
from mirage.index.words import words
from mirage.retrieval.text_ranking import NAMED
from tests.documents import FILLER, write_pdf


@pytest.mark.parametrize(
    ("name", "has", "lacks"),
    [
        ("名古屋", "来月の会議は名古屋の本社で開かれる", "名前は古い屋根"),
        ("名古屋", "会議は名古\n屋の本社で", "有名古、屋根"),
        ("名古屋", "名 古 屋 本 社", "古屋"),
        ("猫", "我的猫很可爱", "我的狗很可爱"),
        ("ガス", "今月のｶﾞｽ料金", "今月のカス料金"),
        ("iPhone", "新しいiPhoneを買った", "新しいiPadを買った"),
        ("2024年", "これは２０２４年の報告", "これは2023年の報告"),
        ("서울", "회의는 서울에서 열립니다", "회의는 서우에서 열립니다"),
        ("ข้าว", "ฉันชอบกินข้าวผัด", "เสื้อสีขาวสวย"),
        ("น้ำ", unicodedata.normalize("NFKC", "ค่าน้ำประปา"), "เขานำทาง"),
        ("दिल्ली", "बैठक दिल्ली में होगी", "यह बिल्ली है"),
        ("काम", "आज काम है", "आज कम है"),
        ("भारत", "भारतीय रेल", "भरत की रेल"),
        ("كتاب", "هذا الْكِتَابُ جديد", "هذا كاتب"),
        ("Москва", "Подмосковье, москва", "Минск"),
        ("Zürich", "ZURICH", "Munich"),
        ("8842", "Order 20310406_8842", "Order 188420"),
        ("8842", "Order 203104068842", "Order 8843"),
        ("7741902", "RE7741902X", "RE7741903"),
        ("42", "Room 42", "Room 1420"),
        ("INV", "INV2024", "Invite"),
        ("Abrechnung", "Nebenkostenabrechnungsjahr", "Die Kosten"),
        ("Haus", "Krankenhausaufenthalt", "exhaust"),
        ("Nebenkosten", "die Neben-\nkosten", "die Kosten"),
        ("Harbour Bakery", "Harbour\nBakery", "Harbour\nand\nBakery"),
    ],
)
def test_a_name_is_found_within_a_sentence_or_a_longer_word(name, has, lacks):
    search, terms = TextSearch({0: lacks, 2: has, 3: "…"}, 4), words(name)
    assert (search.naming(terms, np.ones(len(terms)))[0] >= NAMED).tolist() == [False, True, False]


def test_no_word_runs_from_one_text_into_the_next():
    search = TextSearch({0: "名古", 1: "屋 harbour", 2: "bakery"}, 3)
    assert not search.scores(["名古屋"]).any()
    assert not search.scores(["harbour", "bakery"]).any()
    assert search.naming(["harbour", "bakery"], np.ones(2))[0].max() == 0.5


def test_scores_are_those_of_sqlites_bm25():
    draw, known = random.Random(0), ["eat", "eats", "eating", "clam", "clams", "2015", *(f"w{n}x" for n in range(40))]
    texts = [" ".join(draw.choices(known, k=draw.randint(1, 20))) for _ in range(200)]
    db, search = sqlite3.connect(":memory:"), TextSearch(dict(enumerate(texts)), len(texts))
    db.execute("CREATE VIRTUAL TABLE texts USING fts5(words, tokenize='porter')")
    db.executemany("INSERT INTO texts (rowid, words) VALUES (?, ?)", enumerate(texts))
    for phrase in ("eat", "2015", "eating clams", "absent"):
        scores = dict(db.execute("SELECT rowid, -bm25(texts) FROM texts(?)", [f'"{phrase}"']))
        assert search.scores(phrase.split()) == pytest.approx([scores.get(row, 0) for row in range(len(texts))])


def test_the_table_is_built_once_for_the_same_texts(model, tmp_path):
    file = write_pdf(tmp_path / "a.pdf", [f"Walrus\n{FILLER}"])
    first = model.index(file, tmp_path / "index").store.text_search
    assert Index.open(tmp_path / "index").store.text_search is first
    write_pdf(file, [f"Wombat\n{FILLER}"])
    assert model.index(file, tmp_path / "index").store.text_search.scores(["wombat"]).all()
