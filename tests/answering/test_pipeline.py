"""Which questions are scanned and which retrieved, and what a scan's answer holds."""

import pytest
from PIL import ExifTags, Image

from mirage import MirageError
from mirage.config.calibration import Verdict
from mirage.plans import All, At, Count, Date, First, Last, List, Read, Shows
from tests.dictated import OPEN, ByImage, cited, configure
from tests.tiny import picture

HOW_MANY = "How many photos show a dog?"
FOUR = [7, -9, 6, 8, 9, -9]
SCORES = {"dog": FOUR, "truck": [9, 9, -9, -9, -9, -9], "cat": [-9] * 6}


def test_a_count_is_not_bound_by_what_a_reader_can_hold(ask, readers):
    answer = ask([9] * 30 + [-9] * 10, HOW_MANY, images=[picture(0)] * 40)
    assert (answer.text, len(answer.evidence), answer.confidence, answer.notes, readers) == ("30", 30, None, [], [])
    assert all(words in answer.plan for words in ('"dog"', "Covered 40 images", "Likely range"))


@pytest.mark.parametrize(
    ("question", "text", "evidence"),
    [
        (HOW_MANY, "4", [4, 3, 0, 2]),
        ("How many photos have no dog?", "2", [1, 5]),
        ("How many photos are there?", "6", [0, 1, 2, 3, 4, 5]),
        ("Which photos show a dog?", "Found 4 images.", [4, 3, 0, 2]),
        ("Do all photos show a dog?", "No.", [1, 5]),
        ("For all images with a truck, do all of them contain a dog?", "No.", [1]),
        ("For all images with a truck, do any of them contain a dog?", "Yes.", [0]),
    ],
)
def test_questions_about_every_image_are_scanned(ask, question, text, evidence):
    answer = ask(SCORES, question)
    assert (answer.text, answer.found, answer.considered) == (text, True, 6)
    assert sorted(cited(answer)) == sorted(evidence)


@pytest.mark.parametrize(
    ("question", "strategy", "scans", "images", "note"),
    [
        (OPEN, "auto", False, 3, None),
        (OPEN, "scan", False, 3, "No valid plan"),
        ("Is there a dog?", "auto", False, 3, None),
        ("Is there a dog?", "scan", True, None, None),
        ("In the photo with the truck, is there a dog?", "scan", True, None, None),
        ("Do all photos show a dog?", "retrieve", False, 3, "best matches alone"),
        ("Do all photos show a dog?", "all", False, 6, None),
        ("Which photo has the most dogs?", "scan", False, 3, "No valid plan"),
    ],
)
def test_the_strategy_decides_and_a_doubtful_route_is_noted(ask, question, strategy, scans, images, note):
    answer = ask(FOUR, question, strategy=strategy)
    notes = [one for one in answer.notes if "max_new_tokens" not in one]
    assert (answer.plan is not None) == scans
    assert scans or len(answer.evidence) == images
    assert [note in one for one in notes] == [True] if note else not notes


@pytest.mark.parametrize(
    ("how", "replies", "value", "evidence"),
    [
        ("all", "Yes Yes Yes No", True, [1, 0, 2]),
        ("all", "Yes Yes No No", False, [2]),
        ("any", "No No No Yes", False, [1, 0, 2]),
        ("any", "Yes No No No", True, [0]),
    ],
)
def test_for_all_or_any_a_reader_is_asked_of_each_image_that_may_fit(ask, model, how, replies, value, evidence):
    model.pipeline.vlm = ByImage(*replies.split())
    question = f"For all images with a truck, do {how} of them contain a dog?"
    answer = ask({"truck": [2, 9, -1, -9]}, question, images=[picture(n) for n in range(4)], strategy="retrieve")
    assert (answer.value, cited(answer)) == (value, evidence)


def test_k_shortens_a_scans_evidence_and_not_its_count(ask):
    answer = ask(FOUR, HOW_MANY, k=2)
    assert (answer.text, cited(answer)) == ("4", [4, 3])


def test_find_changes_what_a_scan_looks_for(ask):
    assert ask(SCORES, HOW_MANY, find="truck").text == "2"


def test_a_scan_keeps_to_the_choices_or_hands_over_to_the_reader(ask):
    answer = ask(FOUR, HOW_MANY, choices=["1", "4"])
    assert (answer.text, answer.confidence) == ("4", pytest.approx(1, abs=0.01))
    answer = ask(FOUR, HOW_MANY, choices=["few", "many"])
    assert (answer.text in ("few", "many"), answer.plan) == (True, None)
    assert "none of the choices" in answer.notes[0]
    for insisting in ({"strategy": "scan"}, {"plan": Count(Shows("dog"))}):
        with pytest.raises(MirageError, match="None of the choices"):
            ask(FOUR, HOW_MANY, choices=["few", "many"], **insisting)


def test_a_scan_abstains_when_what_it_takes_for_granted_is_absent(ask):
    plan = All(Shows("dog"), where=Shows("cat"))
    answer = ask(SCORES, plan=plan)
    assert (answer.found, answer.evidence, answer.confidence) == (False, [], None)
    guess = ask(SCORES, plan=plan, abstain=False)
    assert (guess.found, guess.text in ("Yes.", "No."), bool(guess.evidence)) == (False, True, True)


def test_a_callers_plan_needs_no_planner_and_no_llama(ask, model, monkeypatch):
    monkeypatch.setattr(model.pipeline.planner, "loaded", None)
    monkeypatch.setattr(model.backbone, "load_llm", None)
    answer = ask(SCORES, "Combien ?", plan=Count(Shows("dog") & ~Shows("truck")))
    assert (answer.question, answer.text, sorted(cited(answer))) == ("Combien ?", "3", [2, 3, 4])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"plan": "count the dogs"}, "plan"),
        ({"plan": Count(Shows("dog")), "strategy": "all"}, "run by a scan"),
        ({"plan": Count(Shows("dog")), "find": "cat"}, "Leave out `find`"),
        ({"plan": Count(Shows("dog")), "reader": "compressed"}, "untrained"),
        ({"plan": Count(Shows("zq " * 100))}, "limit of"),
        ({"plan": At(1, Read("Why?")), "max_new_tokens": 512}, "limit of 512"),
    ],
)
def test_a_scan_that_cannot_run_is_refused_before_encoding(ask, encoded, options, message):
    with pytest.raises(MirageError, match=message):
        ask(FOUR, **options)
    assert not encoded


def test_first_and_last_go_by_date_among_the_photos_that_have_one(ask, tmp_path):
    (folder := tmp_path / "site").mkdir()
    for number, day in enumerate(["2024:06:30", "2021:01:02", "2023:03:04"]):
        exif = Image.Exif()
        exif[ExifTags.Base.DateTime] = f"{day} 12:00:00"
        picture(number).save(folder / f"{number}.jpg", exif=exif)
    answer = ask([9, -9, 9], "When did the crane first appear?", folder)
    assert (answer.text, cited(answer)) == ("2023-03-04", [2])
    assert ask([9, -9, 9], images=folder, plan=Last(Shows("crane"))).text == "0.jpg"
    picture(3).save(folder / "3.jpg")
    answer = ask([9, -9, 9], images=folder, plan=First(Shows("crane"), Date()))
    assert (answer.text, answer.considered) == ("2023-03-04", 3)
    assert "1 file with no date" in answer.notes[1]


def test_a_scan_numbers_images_as_the_caller_does(ask, model, photos):
    (photos / "bad.png").touch()
    images = [photos / "bad.png", photos / "0.png", picture(1), picture(2)]
    answer = ask([9, -9, 8], images=images, plan=List(Shows("dog")))
    assert [(match.path, match.position) for match in answer.evidence] == [(photos / "0.png", 1), (None, 3)]
    assert ([file.path.name for file in answer.skipped], answer.considered) == (["bad.png"], 3)
    assert answer.to_html().count("data:image/jpeg") == 2
    assert ask([9, -9, 8], images=images, plan=Last(Shows("dog"))).text == "Image 4"
    answer = ask([8, 9], images=model.index(images).subset([2, 0]), plan=First(Shows("dog")))
    assert (answer.text, cited(answer)) == ("Image 1", [0])


def test_a_plan_reads_the_image_that_it_picks(ask, model, photos, readers):
    configure(model, compressed_trained=True)
    plan, index = Last(Shows("dog"), Read(OPEN)), model.index(photos)
    answer = ask(FOUR, images=index, plan=plan)
    alone = ask([9], images=photos / "4.png", plan=plan)
    assert (answer.text, cited(answer)) == (alone.text, [4])
    assert answer.text != ask([9], images=photos / "0.png", plan=plan).text
    assert "cut at 4 tokens. `max_new_tokens`" in answer.notes[0]
    assert ask(FOUR, images=index, plan=plan, choices=["red", "blue"]).text in ("red", "blue")
    assert set(readers) == {"detail"}
    (photos / "4.png").unlink()
    answer = ask(FOUR, images=index, plan=plan)
    assert "cannot be opened" in answer.text
    assert "4.png: no such file" in answer.notes[-1]


def test_a_scan_looks_in_detail_only_when_asked_to(ask, model, reader_logits):
    configure(model, verdict=Verdict())
    logits, asked = [9, 9, -9, -9, -9, -2], reader_logits(20)
    assert (ask(logits, HOW_MANY).text, asked) == ("2", [])
    answer = ask(logits, HOW_MANY, second_look=True)
    assert (answer.text, asked) == ("3", [("detail", 5, "dog")])
    assert "1 look in detail" in answer.plan


def test_a_scan_does_without_a_look_at_an_original_that_has_gone(ask, model, photos):
    configure(model, verdict=Verdict())
    index = model.index(photos)
    (photos / "5.png").unlink()
    answer = ask([9, 9, -9, -9, -9, -2], HOW_MANY, index, second_look=True)
    assert (answer.text, "look" in answer.plan) == ("2", False)
    assert "5.png: no such file" in answer.notes[0]


def test_a_scan_and_a_search_give_an_image_the_same_score(model, photos):
    scores = {match.path: match.score for match in model.search(photos, "dog")}
    evidence = model.answer(photos, OPEN, plan=List(Shows("dog")), abstain=False).evidence
    assert evidence
    assert [match.score for match in evidence] == pytest.approx([scores[match.path] for match in evidence], abs=1e-3)
