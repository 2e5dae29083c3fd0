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
