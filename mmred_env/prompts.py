"""What a model is told: instructions, worked examples, and the form of the reply."""

import json
from functools import cache
from typing import NamedTuple

from mmred_env.errors import MMReDError
from mmred_env.generation import generate
from mmred_env.sample import Sample
from mmred_env.tasks import Answer

MAX_SHOTS = 5
_LONGEST_EXAMPLE = 16

# Like the paper's, these name neither all the rooms and people nor the rule by which people move.
_VALUES = (
    "The value is one room (such as Kitchen), a number (such as 3) or one person (such as Michael). "
    "If no person fits, it is Nobody."
)
PLAIN = (
    "You are an assistant who analyses step-by-step records of people moving between rooms. "
    f'Reply with nothing but the JSON {{"answer": <value>}}. {_VALUES}'
)
REASONING = (
    "You are a helpful assistant whose replies are detailed and well reasoned. Reason first, then answer, "
    f'in the form <think>your reasoning</think> <answer>{{"answer": <value>}}</answer>. {_VALUES}'
)


class Prompt(NamedTuple):
    system: str
    user: str


def prompt(sample: Sample, *, reasoning: bool = False, pictures: bool = False, shots: int = 0) -> Prompt:
    """With ``pictures``, the steps are left out of the text: the frames go before it, in the same user turn."""
    parts = [*_worked_examples(sample, shots), sample.question if pictures else sample.as_text()]
    if reasoning:  # reasoning models are trained without a system message
        return Prompt("", "\n\n".join([REASONING, *parts]))
    return Prompt(PLAIN, "\n\n".join(parts))


def reply_for(answer: Answer) -> str:
    return json.dumps({"answer": answer})


def examples(sample: Sample, shots: int) -> list[Sample]:
    """Solved questions of the same task and wording from the training split, at most 16 steps long."""
    if shots not in range(MAX_SHOTS + 1):
        raise MMReDError(f"shots must be 0 to {MAX_SHOTS}, not {shots!r}.")
    pool = _pool(sample.qtype, min(sample.seq_len, _LONGEST_EXAMPLE), sample.wording) if shots else []
    return [example for example in pool if example.states != sample.states][:shots]


@cache
def _pool(qtype: str, length: int, wording: int) -> list[Sample]:
    # Many more than are shown: of five balanced answers, none would repeat, and that would hint at the sixth.
    return generate([length], 4 * MAX_SHOTS, tasks=[qtype], split="train", wording=wording)


def _worked_examples(sample: Sample, shots: int) -> list[str]:
    blocks = [
        f"Example {number} (length {example.seq_len}):\n{example.as_text()}\n{reply_for(example.answer)}"
        for number, example in enumerate(examples(sample, shots), 1)
    ]
    return ["Here are solved examples about other sequences.", *blocks, "Now the real question."] if blocks else []
