import pytest

from mmred_env import TASKS, parse_answer
from mmred_env.prompts import reply_for
from mmred_env.rewards import answer_reward, correctness_reward, format_reward

REPLIES = {
    "person": [
        ("{'answer': 'mary'}", "Mary"),
        ("{answer: Mary}", "Mary"),
        ('```json\n{\n "answer": ["John"]\n}\n```', "John"),
        ('{"why": "the answer is not John", "answer": "Mary"}', "Mary"),
        ('{"answer": "Mary"', "Mary"),
        ("<answer>Nobody</answer>", "Nobody"),
        ("No one.", "Nobody"),
        ("At step 4 it was Mary", "Mary"),
        ("It was Mary, not John.", "Mary"),
        ('An error on my part. {"answer": "Mary"}', "Mary"),
        ('{"answer": "Mary"} The answer is final, as John left.', "Mary"),
        ("The answer is Mary because John left.", "Mary"),
        ("The answer is Mary as well as John.", None),
        ("<answer>The answer is Mary</answer>", "Mary"),
        ("$\\boxed{\\textbf{Mary}}$", "Mary"),
        ("Mary was in the Kitchen when John first appeared in the Garden.", "Mary"),
        # A change of mind.
        ('{"answer": "Mary"} No: {"answer": "John"}', "John"),
        ('{"answer": "Mary"} Wait, it was John.', "John"),
        ('<think>{"answer": "Mary"}</think> John', "John"),
        ("The answer is Mary. Looking again, the answer is **John**.", "John"),
        ("Mary, no wait, John", "John"),
        ('{"answer": "Mary"} {"answer": "unknown"}', None),
        # No answer, which must never pass for "Nobody".
        ("", None),
        ('{"answer": "unknown"}', None),
        ('{"answer": None}', None),
        ('{"answer": ""}', None),
        ('{"person": "Mary"}', None),
        ('{"answer": ["Mary", "John"]}', None),
        ('{"answer": "Mary or John"}', None),
        ('{"answer": "Kitchen"}', None),
        ("Mary or John", None),
        ("I do not know.", None),
        ("Maryland", None),
        ("<think>First Mary", None),
    ],
    "number": [
        ('{"answer": "3"}', 3),
        ('{"answer": 3.0}', 3),
        ('{"answer": "Nobody"}', 0),
        ("The answer is \\boxed{12}.", 12),
        ("At step 4 there were two.", 2),
        ("Answer: 5", 5),
        ("A crowd (3 or more people in one room) was there for 7 steps.", 7),
        ("Mary spent 3 of the 16 steps there.", 3),
        ("In frame 4, 2 rooms were empty.", 2),
        ("At step 4, 2 rooms were empty.", 2),
        ("Steps 1, 2 and 5 make 3.", 3),
        ("twenty-one", None),
        ("One hundred", None),
        ("Empty: two", 2),
        ('{"answer": -3}', -3),
        ('{"answer": 2.5}', None),
        ("The answer is 2.5", None),
        ('{"answer": true}', None),
        ("2 or 3", None),
        ("9" * 5000, None),
    ],
    "room": [
        ("She was in the garden.", "Garden"),
        ('{"answer": "the Office"}', "Office"),
        ("Nobody", None),
        ("When John made his final appearance in the Garden, Mary was in the Office.", "Office"),
    ],
}


@pytest.mark.parametrize("atype", REPLIES)
def test_reads_what_a_reply_says(atype):
    assert [(reply, parse_answer(reply, atype)) for reply, _ in REPLIES[atype]] == REPLIES[atype]


def test_every_answer_survives_the_round_trip():
    for task in TASKS.values():
        for answer in task.answers(130):
            assert parse_answer(reply_for(answer), task.atype) == parse_answer(str(answer), task.atype) == answer


def test_reasoning_that_was_cut_short_gives_no_answer():
    assert parse_answer("So far I count 2", "number", prose=False) is None


@pytest.mark.parametrize(
    ("reply", "form", "correctness"),
    [
        ('<think>Count.</think> <answer>{"answer": 12}</answer>', 1, 2),
        ('Count.\n</think>\n\n<answer>{"answer": 12}</answer>\n', 1, 2),
        ('<think>Count.</think> <answer>{"answer": 1}</answer>', 1, 0),
        ('<think></think> <answer>{"answer": 12}</answer>', 0, 2),
        ('{"answer": 12}', 0, 2),
        ('<think>Count.</think> <answer>{"answer": ""}</answer>', 0, 0),
        ('<think>Count.</think> <answer>{"answer": "Mary"}</answer>', 0, 0),
        ("<think>Count.</think> <answer></answer>", 0, 0),
        ("Perhaps 12", 0, 0),
        ("", 0, 0),
    ],
)
def test_rewards(reply, form, correctness):
    assert (format_reward(reply, "number"), correctness_reward(reply, "number", 12)) == (form, correctness)


def test_without_reasoning_any_marked_answer_of_the_right_type_earns_the_layouts_share():
    replies = ['{"answer": 3}', '{"answer": "Mary"}', "Perhaps 3", ""]
    assert [answer_reward(reply, "number") for reply in replies] == [1, 0, 0, 0]
