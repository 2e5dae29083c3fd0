import base64
import io
import itertools
import json
from pathlib import Path

import pytest

from mirage import MirageError
from mirage.cli.parser import build_parser
from mirage.formats.conversations import read_examples, write_examples
from mirage.formats.distractors import add_distractors, keywords
from mirage.formats.examples import Example
from tests.tiny import picture


def main(words):
    args = build_parser(["convert"]).parse_args(["convert", *words])
    args.run(args)


def convert(folder, name, text, *flags):
    (folder / "in.json").write_text(text)
    main([name, str(folder / "in.json"), "--images", str(folder), "--out", str(folder / "out.json"), *flags])
    return read_examples(folder / "out.json", folder)


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(name)


def labels(example):
    return {image.read_text(): label for image, label in zip(example.images, example.relevant, strict=True)}


def test_retvqa(tmp_path):
    make(tmp_path, "VG_100K/1.jpg", "VG_100K_2/2.jpg", "VG_100K/3.jpg")
    entry = {"question": "q", "answer": "a", "pos_imgs": [2], "neg_imgs": ["1", 3], "split": "train"}
    text = json.dumps(dict.fromkeys(range(20), entry) | {20: entry | {"split": "test", "pos_imgs": [4]}})
    examples = convert(tmp_path, "retvqa", text)
    assert len(examples) == 20
    assert {example.relevant.index(True) for example in examples} == {0, 1, 2}
    for example in examples:
        assert labels(example) == {"VG_100K/1.jpg": False, "VG_100K_2/2.jpg": True, "VG_100K/3.jpg": False}
        assert example.turns == (("q", "a"),)
    with pytest.raises(MirageError, match=r"4\.jpg is not in"):
        convert(tmp_path, "retvqa", text, "--split", "test")
    with pytest.raises(MirageError, match="It has: test, train"):
        convert(tmp_path, "retvqa", text, "--split", "dev")


def test_slidevqa(tmp_path, capsys):
    names = [f"talk-{page}-1024.jpg" for page in (1, 2, 3)]
    make(tmp_path, *(f"deck/{name}" for name in names))
    urls = [f"https://example.com/95/{name}?cb=1" for name in names]
    entry = {"deck_name": "deck", "image_urls": urls, "question": "q", "answer": 12, "evidence_pages": [1, 3]}
    slides = tuple(tmp_path / "deck" / name for name in names)
    assert convert(tmp_path, "slidevqa", json.dumps(entry)) == [Example(slides, (True, False, True), (("q", "12"),))]
    with pytest.raises(MirageError, match="entry 1: evidence_pages must lie from 1 to 3"):
        convert(tmp_path, "slidevqa", json.dumps(entry | {"evidence_pages": [0]}))
    slides[1].unlink()
    [kept] = convert(tmp_path, "slidevqa", f"{json.dumps(entry)}\n{json.dumps(entry | {'evidence_pages': [2]})}")
    assert kept.images == slides[::2]
    assert "Left out 2 missing or damaged images, and 1 question" in capsys.readouterr().out


def test_webqa(tmp_path):
    files = []
    for seed in range(3):
        picture(seed).save(buffer := io.BytesIO(), "JPEG")
        files.append(buffer.getvalue()[: 700 if seed == 1 else None])
    lines = [b"%d\t%s\n" % (30_000_000 + n, base64.b64encode(file)) for n, file in enumerate(files)]
    (tmp_path / "imgs.tsv").write_bytes(b"".join(lines))
    (tmp_path / "imgs.lineidx").write_text("\n".join(map(str, [0, *itertools.accumulate(map(len, lines[:-1]))])))
    facts = {"img_posFacts": [{"image_id": 30_000_002}], "img_negFacts": [{"image_id": 30_000_000 + n} for n in (0, 1)]}
    entry = {"Q": '"Is it "Big Ben"?"', "A": ['"It is."'], "split": "train", "txt_posFacts": [], **facts}
    text = json.dumps({"a": entry, "b": entry | {"img_posFacts": [], "txt_posFacts": [{"fact": "words"}]}})
    [example] = convert(tmp_path, "webqa", text)
    assert sorted(zip(example.relevant, (files.index(one.read_bytes()) for one in example.images), strict=True)) == [
        (False, 0),
        (True, 2),
    ]
    assert example.turns == (('Is it "Big Ben"?', "It is."),)
    (tmp_path / "imgs.lineidx").write_text("0\n0\n0\n")
    with pytest.raises(MirageError, match=r"does not lead to image 3000000[12]"):
        convert(tmp_path, "webqa", text)


def single(image, question, answer="Yes"):
    return Example((Path(image),), (True,), ((question, answer),))


THINGS = {"dog": "dogs", "bus": "buses", "horse": "horses", "puppy": "puppies", "man": "men", "glass": "glasses"}
QUESTIONS = [
    single(f"{thing}/{number}", f"How many {many} are in the images?" if number % 2 else f"What color is the {thing}?")
    for thing, many in THINGS.items()
    for number in range(20)
]


def test_keywords_name_what_is_asked_about():
    assert keywords("What is this?\nAnswer the question using a single word or phrase.") == set()
    assert keywords("Is the man's TIE red?") == keywords("men, ties, red")
    assert len(keywords(" ".join(THINGS))) == len(THINGS)


def test_distractors_are_two_to_ten_images_of_other_things():
    hidden = add_distractors(QUESTIONS)
    for before, after in zip(QUESTIONS, hidden, strict=True):
        assert after.turns == before.turns
        assert len(set(after.images)) == len(after.images)
        assert tuple(itertools.compress(after.images, after.relevant)) == before.images
        assert [image.parent == before.images[0].parent for image in after.images] == list(after.relevant)
    assert {len(example.images) - 1 for example in hidden} == set(range(2, 11))
    assert len({example.relevant.index(True) for example in hidden}) > 5
    assert hidden == add_distractors(QUESTIONS) != add_distractors(QUESTIONS, seed=1)


def test_an_image_is_related_through_any_question_or_answer_about_it():
    others = [single("a", "Is the sofa red?"), single("a", "What is this?", "A dog"), single("b", "Is it a cat?")]
    hidden = add_distractors([single("dog", "Is the dog asleep?"), *others], fewest=1)
    assert set(hidden[0].images) == {Path("dog"), Path("b")}


def test_examples_that_cannot_be_hidden_stay_as_they_are():
    several = Example((Path("a"), Path("b")), (True, False), (("Is the cat asleep?", "No"),))
    unfit = [single("c", "What is this?"), several, Example((), (), (("Do cats purr?", "Yes"),))]
    assert add_distractors([*unfit, *QUESTIONS])[:3] == unfit
    assert add_distractors(QUESTIONS[:21])[:20] == QUESTIONS[:20]  # one bus is too few for the dogs


def test_single_image_questions_are_converted(tmp_path, capsys):
    write_examples(QUESTIONS, tmp_path / "single.json", Path())
    examples = convert(tmp_path, "single", (tmp_path / "single.json").read_text(), "--distractors", "3", "3")
    assert {len(example.images) for example in examples} == {4}
    assert "120 of 120" in capsys.readouterr().out
    with pytest.raises(MirageError, match="would overwrite"):
        convert(tmp_path, "single", "[]", "--out", str(tmp_path / "in.json"))
