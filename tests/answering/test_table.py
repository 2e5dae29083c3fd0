"""``model.table`` and ``mirage table``. The scores and the reader's words are dictated."""

import csv

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from mirage import MirageError
from mirage.cli import common, main
from mirage.retrieval.scoring import Scores
from tests.dictated import ByImage, cited

SCORES = {"bus": [9, -9, 8, 7, -9, -9], "dog": [-9, 9, 1, -1, -9, -9], "buses": [9, -9, 8, 7, -9, -9], "cow": [-9] * 6}


@pytest.fixture
def table(ask, model, photos, said):
    ask(SCORES, said("WHICH_IMAGES list _", "[bus]"))  # which dictates the scores
    for word in ("dog", "cow"):
        said("WHICH_IMAGES list _", f"[{word}]")
    return lambda columns, images=photos, **options: model.table(images, columns, **options)


def reader(**by_word):
    def reply(row):
        return lambda prompt: next(replies[row] for word, replies in by_word.items() if word in prompt)

    return ByImage(*map(reply, range(6)))


def test_a_phrase_is_true_of_the_images_that_a_question_lists(table, ask, photos):
    rows = table(["dog", "cow"])
    assert rows.column_names == [
        *("path", "position", "page", "time", "taken", "dog", "dog probability", "cow", "cow probability", "unread")
    ]
    assert rows["path"].to_pylist() == [str(photos / f"{row}.png") for row in range(6)]
    assert np.flatnonzero(rows["dog"]).tolist() == sorted(cited(ask(SCORES, "dog")))
    for name in ("dog", "cow"):
        assert rows[name].to_pylist() == [prob > 0.5 for prob in rows[f"{name} probability"].to_pylist()]


def test_only_rows_that_pass_are_read_and_each_column_has_its_type(table, model, said):
    columns = {
        "colour": said("OPEN", "What colour is the [bus]?"),
        "moving": said("YES_NO", "Is the [bus] moving?"),
        "doors": said("COUNT", "How many doors has the [bus]?"),
        "sign": said("OPEN", "What is written on the [bus]?"),
    }
    model.pipeline.vlm = vlm = reader(
        colour=["It is red.", 0, "Silver", "Large."],
        moving=["Yes.", 0, "no", "Perhaps"],
        doors=["Two", 0, "1.5", "3"],
        written=["=1+1", 0, "Route 9", "Depot"],
    )
    rows = table(columns, where="bus")
    assert [rows.schema.field(name).type for name in columns] == [pa.string(), pa.bool_(), pa.int64(), pa.string()]
    assert rows.select(["position", *columns, "unread"]).to_pydict() == {
        "position": [0, 2, 3],
        "colour": ["red", "grey", None],
        "moving": [True, False, None],
        "doors": [2, None, 3],
        "sign": ["=1+1", "Route 9", "Depot"],
        "unread": [None, "doors", "colour; moving"],
    }
    assert table(columns, where="bus") == rows
    assert sorted(vlm.asked) == [0] * 4 + [2] * 4 + [3] * 4
    assert (len(empty := table(columns, where="cow")), empty.schema) == (0, rows.schema)


def test_a_thing_is_counted_where_it_is_and_sums_to_the_total(table, ask, model, said):
    model.pipeline.vlm = vlm = reader(many=["2", 0, "0", "3", 0, 0])
    rows = table({"n": said("COUNT", "How many [buses] are there?")})
    assert rows["n"].to_pylist() == [2, 0, 0, 3, 0, 0]
    assert (ask(SCORES, said("OPEN sum _ number", "[buses] in all")).value, sorted(vlm.asked)) == (5, [0, 2, 3])


def test_a_number_in_a_column_reads_no_other_row(table, model, said, monkeypatch):
    model.pipeline.vlm = ByImage("2", "2", "2", "2")
    everywhere = said("WHICH_IMAGES list _", "[number:two] [buses]")
    monkeypatch.setitem(SCORES, "cow", [9, 9, -9, -9, -9, -9])
    assert table([everywhere], where="cow")[everywhere].to_pylist() == [True, False]
    assert model.pipeline.vlm.asked == [0]
    assert len(table(["dog"], where=everywhere)) == 3


def test_our_own_reader_gives_probabilities(table, said):
    rows = table(
        {"a": said("OPEN", "What colour is the [bus]?"), "b": said("YES_NO", "Is the [bus] old?")}, where="bus"
    )
    assert all(1 / 11 <= prob <= 1 for prob in rows["a probability"].to_pylist())
    assert rows["b"].to_pylist() == [prob > 0.5 for prob in rows["b probability"].to_pylist()]


@pytest.mark.parametrize(
    ("columns", "where", "message"),
    [
        ("dog", None, "must be a list"),
        ([], None, "must be a list"),
        (["dog", 3], None, "column"),
        (["dog", "dog"], None, "two columns called 'dog'"),
        ({"path": "dog"}, None, "two columns called 'path'"),
        (["dog"], "bus in Oslo", "cannot be checked: 'Oslo'"),
    ],
)
def test_bad_requests_are_refused(table, said, columns, where, message):
    said("WHICH_IMAGES list _", "[bus] in [place:Oslo]")
    with pytest.raises(MirageError, match=message):
        table(columns, where=where)


def test_every_image_of_a_large_collection_is_scored_in_full(table, monkeypatch):
    monkeypatch.setattr("mirage.retrieval.scoring.MAX_IN_FULL", 2)
    monkeypatch.setattr(Scores, "_estimate", lambda *_: pytest.fail("estimated"))
    assert sum(table(["bus"])["bus"].to_pylist()) == 3


def test_the_command_resumes_and_writes_no_formula(table, model, said, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(common, "load_model", lambda _: model)
    model.pipeline.vlm = vlm = ByImage("=1+1", None, KeyboardInterrupt(), "Depot")
    question, out = said("OPEN", "What is written on the [bus]?"), tmp_path / "out"
    out.mkdir()

    def run(name):
        return main(["table", str(photos), question, "--names", "sign", "--where", "bus", "--out", str(out / name)])

    assert run("a.csv")
    assert not list(out.iterdir())
    vlm.replies = "=1+1", None, "Route 9", "Depot"
    assert (run("a.csv") or 0, run("a.parquet") or 0, vlm.asked) == (0, 0, [0, 2, 3])
    with (out / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["sign"] for row in csv.DictReader(file)] == ["'=1+1", "Route 9", "Depot"]
    assert pyarrow.parquet.read_table(out / "a.parquet")["sign"].to_pylist() == ["=1+1", "Route 9", "Depot"]
