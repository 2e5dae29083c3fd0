import json
from pathlib import Path

import pytest

from haystacks import HaystackError, is_correct, read_questions, read_reply, write_questions
from haystacks.question import Meaning
from haystacks.wordings import read_wordings

OFFICIAL = {
    "id": "q7",
    "source": {"unknown": True},
    "conversations": [
        {"from": "human", "value": "For all images with an oven, do any of them have a\xa0sports ball?"},
        {"from": "gpt", "value": "no"},
    ],
    "pos_image": ["train2017/1.jpg", "train2017/2.jpg"],
    "neg_image": ["val2017/3.jpg"],
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_official_entry_is_read_and_written_with_all_its_keys(tmp_path, encoding):
    (tmp_path / "in.json").write_text(json.dumps([OFFICIAL], indent=1) + "\n\n", encoding=encoding, newline="\r\n")
    [question] = read_questions(tmp_path / "in.json")
    assert (question.size, question.answer, question.meaning) == (3, "no", ("any", "oven", "sports ball"))
    write_questions([question], tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text()) == [OFFICIAL | {"format_version": 1}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[{", "not valid JSON"),
        ("{}", "list of questions"),
        (json.dumps([OFFICIAL, {}]), "question 2"),
        (json.dumps([OFFICIAL | {"pos_image": []}]), "must name a needle"),
        (json.dumps([OFFICIAL | {"neg_image": [3]}]), "question 1"),
        (json.dumps([OFFICIAL | {"format_version": 2}]), "newer"),
        (json.dumps([OFFICIAL]).replace('"no"', '"maybe"'), "yes or no"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, content, message):
    (tmp_path / "in.json").write_text(content)
    with pytest.raises(HaystackError, match=message):
        read_questions(tmp_path / "in.json")


@pytest.mark.parametrize(
    ("said", "replies"),
    [
        ("yes", ["Yes.", "**YES**", "Answer:Yes", "_yes_", "Yes。", "Yes.There is", "<think>no?</think> Yes, yes"]),
        ("no", ["No, there is not.", "(no)", "'No'"]),
        (None, ["", "yes/no", "Yes or no", "Yes-ish", "no-one", "no.1", "Nope", "eyes", "<think>so yes"]),
    ],
)
def test_strict_scoring_needs_one_answer_and_not_both(said, replies):
    assert [read_reply(reply) for reply in replies] == [said] * len(replies)


def test_lenient_scoring_splits_words_as_nltk_does():
    def counts(reply):
        return is_correct(reply, "yes", "lenient") or is_correct(reply, "no", "lenient")

    assert all(map(counts, ["Yes.", "No, there is not.", "**Yes**", '"Yes"', "Answer:Yes", "(no)", "yes..."]))
    assert not any(map(counts, ["yes/no", "Yes-ish", "no-one", "_yes_", "no.1", "Nope", "cannot", "Yes。", ""]))
    assert all(is_correct("Yes or no", answer, "lenient") > is_correct("Yes or no", answer) for answer in ("yes", "no"))


def test_wordings_are_filled_in_or_refused_by_line(tmp_path):
    assert all(read_wordings(Path(__file__).parents[2] / "eval" / "wordings.txt").values())
    path = tmp_path / "wordings.txt"
    path.write_text("# note\r\n\r\nAny : {anchor} pics: {a target}?\r\n", encoding="utf-16")
    assert Meaning("any", "dog", "apple").worded(*read_wordings(path)["any"]) == "dog pics: an apple?"
    for line in ["{anchor} {target}", "all: {anchor}", "all: {anchor} {target} {other}"]:
        path.write_text(f"\n{line}")
        with pytest.raises(HaystackError, match="line 2"):
            read_wordings(path)
