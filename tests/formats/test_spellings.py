"""One value, as different programs write it."""

import json

import pytest

from mirage.errors import InputError
from mirage.evaluation.documents import read_sets
from mirage.formats.labels import read_labels


def evidence(folder, pages):
    (folder / "pdf.jsonl").write_text(json.dumps({"file": "a.pdf", "question": "Who?", "evidence_pages": pages}))
    return {page for case in read_sets(folder)[0].cases for _, page in case.right}


@pytest.mark.parametrize("pages", [[12], ["12"], [" 12"], [12.0], 12, "12", "[12]", "['12']"])
def test_a_page_number_may_be_text(tmp_path, pages):
    assert evidence(tmp_path, pages) == {12}


@pytest.mark.parametrize("pages", [["two"], [2.5], [True], "2-4", [[2]]])
def test_what_is_no_page_number_is_refused(tmp_path, pages):
    with pytest.raises(InputError, match=r"pdf\.jsonl"):
        evidence(tmp_path, pages)


def test_a_label_is_one_class_however_it_is_encoded(tmp_path):
    rows = "image,label\na.jpg,caf\u00e9 table\nb.jpg,Cafe\u0301\u00a0table\n"
    (tmp_path / "labels.csv").write_text(rows, encoding="utf-8")
    labels = read_labels(tmp_path / "labels.csv")
    assert (list(labels.classes), labels.holds.tolist()) == (["caf\u00e9 table"], [[True], [True]])


def test_a_quoted_cell_may_follow_a_space(tmp_path):
    (tmp_path / "labels.csv").write_text('image, label\na.jpg, "bolt, rusty"\n')
    assert list(read_labels(tmp_path / "labels.csv").classes) == ["bolt, rusty"]


def test_a_row_with_too_many_cells_is_refused(tmp_path):
    (tmp_path / "labels.csv").write_text("image,label\na.jpg,dog,\nb.jpg,bolt, rusty\n")
    with pytest.raises(InputError, match=r"more cells than columns in the row for 'b\.jpg'"):
        read_labels(tmp_path / "labels.csv")
