import random
import re
from pathlib import Path

from mirage.training.data.names import Names
from mirage.training.data.questions import Questions
from mirage.training.data.views import WHOLE, Photo, View

CLASSES = ["dog", "cat", "bed", "cup", "car", "kite"]


def test_questions_about_a_scene_are_true_of_its_photos_and_half_are_answered_yes():
    draw = random.Random(0)
    holds = [set(draw.sample(CLASSES, draw.randint(1, 4))) for _ in range(30)]
    photos = [Photo(Path(f"{n}.jpg"), tuple((name, WHOLE) for name in own)) for n, own in enumerate(holds)]
    questions, kinds, answers = Questions(photos, Names(CLASSES), 4, scenes=1), set(), []
    for number in range(len(photos)):
        turns, others = questions.about(View(photos, number, 0), draw, batch_seed=number)
        for question, answer in turns if others else ():
            anchor, target = re.findall(rf"\b({'|'.join(CLASSES)})s?\b", question)
            marks = [target in holds[one] for one in (number, *others) if anchor in holds[one]]
            kind = re.search(r"\b(all|any) of\b", question)
            kinds.add(kind and kind[1])
            assert len(marks) > 1 if kind else len(marks) == 1
            assert (answer == "Yes") == (all(marks) if kind and kind[1] == "all" else any(marks)), question
            answers.append(answer)
    assert kinds == {None, "all", "any"}
    assert answers.count("Yes") == answers.count("No")


def test_how_many_is_asked_of_what_comes_in_numbers_but_not_of_a_crowd():
    boxes = tuple((name, WHOLE) for name, count in {"dog": 1, "cup": 3, "car": 13}.items() for _ in range(count))
    photos = [Photo(Path("0.jpg"), boxes), Photo(Path("1.jpg"), boxes[4:]), Photo(Path("2.jpg"), boxes[:1])]
    questions, draw = Questions(photos, Names(CLASSES), 50), random.Random(0)
    turns = [questions.about(View(photos, number, 1), draw, batch_seed=0)[0] for number in range(3)]
    assert [{answer for _, answer in own if answer.isdigit()} for own in turns] == [{"3"}, set(), {"1"}]
