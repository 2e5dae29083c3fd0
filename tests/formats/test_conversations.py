import io
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from mirage.errors import InputError, NotFoundError
from mirage.formats.conversations import read_examples, write_examples
from mirage.formats.examples import Example


def talk(*texts):
    return [{"from": ("human", "gpt")[place % 2], "value": text} for place, text in enumerate(texts)]


ENTRIES = [
    {"id": "x", "image": "a.jpg", "conversations": talk("Which café?\n<image>", "Ours", "<image>\nSure?", "Yes")},
    {"image": ["a.jpg", "b/c.jpg"], "relevant_images": [0, 1], "conversations": talk("<image>\n<image>\nHow many?", 2)},
    {"relevant_images": [0], "conversations": talk("Is <image> a\u2028tag?", "No")},
]


def expected(folder):
    return [
        Example((folder / "a.jpg",), (True,), (("Which café?", "Ours"), ("<image>\nSure?", "Yes"))),
        Example((folder / "a.jpg", folder / "b/c.jpg"), (False, True), (("How many?", "2"),)),
        Example((), (), (("Is <image> a\u2028tag?", "No"),)),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("lines", [False, True])
def test_the_authors_quirks_are_read_however_the_file_was_saved(tmp_path, encoding, lines):
    parts = [json.dumps(entry, ensure_ascii=False) for entry in (ENTRIES if lines else [ENTRIES])]
    (tmp_path / "data.json").write_bytes("\r\n".join([*parts, "", ""]).encode(encoding))
    assert read_examples(tmp_path / "data.json", tmp_path) == expected(tmp_path)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"image": ["a", "b", "c"], "relevant_images": [2], "conversations": talk("q", "a")}, "not positions"),
        ({"image": ["a", "b"], "relevant_images": [1, 2], "conversations": talk("q", "a")}, "not positions"),
        ({"image": ["a", "b"], "conversations": talk("q", "a")}, "each of the 2 images"),
        ({"conversations": talk("q", "a", "q")}, "must alternate"),
        ({"conversations": talk("q", "a")[::-1]}, "must alternate"),
        ({"conversations": talk("q", None)}, "Expected text"),
        ({"image": "a"}, "'conversations' is missing"),
        ("a.jpg", "not of the kind"),
    ],
)
def test_a_bad_entry_is_pointed_out(tmp_path, entry, message):
    (tmp_path / "data.json").write_text(json.dumps([ENTRIES[0], entry]))
    with pytest.raises(InputError, match=f"data.json, entry 2: .*{message}"):
        read_examples(tmp_path / "data.json", tmp_path)


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"{}\n\n{oops}", "line 3, column 2"), (b'["caf\xe9"]', "Save it as UTF-8"), (b"", "no examples")],
)
def test_a_bad_file_is_explained(tmp_path, data, message):
    (tmp_path / "data.json").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_examples(tmp_path / "data.json", tmp_path)


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.booleans(), max_size=4), st.lists(st.tuples(st.text(), st.text()), min_size=1), st.none() | st.text()
)
def test_what_is_written_reads_back(relevant, turns, find):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        example = Example(tuple(folder / f"{n}.jpg" for n in range(len(relevant))), tuple(relevant), tuple(turns), find)
        assert write_examples([example, example], folder / "out.json", folder) == 2
        assert read_examples(folder / "out.json", folder) == [example, example]


def test_bytes_are_saved_once_and_the_file_has_the_authors_keys(tmp_path):
    Image.new("RGB", (2, 2)).save(png := io.BytesIO(), "PNG")
    write_examples([Example((png.getvalue(),) * 2, (True, False), (("q", "a"),))], tmp_path / "out.json", tmp_path)
    [saved] = (tmp_path / "extracted").glob("*.png")
    assert saved.read_bytes() == png.getvalue()
    assert json.loads((tmp_path / "out.json").read_text()) == [
        {
            "id": 0,
            "image": [f"extracted/{saved.name}"] * 2,
            "relevant_images": [1, 0],
            "conversations": talk("<image>\n<image>\nq", "a"),
        }
    ]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def failing():
        yield from expected(tmp_path)
        raise NotFoundError("gone")

    (tmp_path / "out.json").write_text("old")
    with pytest.raises(NotFoundError, match="gone"):
        write_examples(failing(), tmp_path / "out.json", tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_labels_and_speakers_as_people_write_them(tmp_path):
    turns = [("gpt", "Hello"), ("Human", "Why?"), ("gpt ", "So")]
    entry = {"image": ["a.jpg", "b.jpg"], "relevant_images": ["0", "1"]}
    entry["conversations"] = [{"from": speaker, "value": text} for speaker, text in turns]
    (tmp_path / "a.json").write_text(json.dumps([entry]))
    [example] = read_examples(tmp_path / "a.json", tmp_path)
    assert (example.relevant, example.turns) == ((False, True), (("Why?", "So"),))
