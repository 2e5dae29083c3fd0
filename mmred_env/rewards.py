"""Rewards for reinforcement learning. A reply without an answer earns neither."""

import json
import re

from mmred_env.scoring import parse_answer
from mmred_env.tasks import Answer

# Chat templates of reasoning models open <think> themselves, so the reply may begin inside it.
_LAYOUT = re.compile(r"(?:<think>)?+((?:(?!</?think>).)*)</think>\s*<answer>([^<]*)</answer>", re.S)


def format_reward(reply: str, atype: str) -> float:
    """1 for ``<think>some reasoning</think> <answer>{"answer": value}</answer>`` with a value of the right type."""
    found = _LAYOUT.fullmatch(reply.strip())
    if not found or not found[1].strip():
        return 0.0
    try:
        content = json.loads(found[2])
    except (ValueError, RecursionError):
        return 0.0
    return float(
        isinstance(content, dict) and list(content) == ["answer"] and parse_answer(found[2], atype) is not None
    )


def answer_reward(reply: str, atype: str) -> float:
    """The layout's reward where no reasoning is asked for: 1 for a marked answer of the right type."""
    return float(parse_answer(reply, atype, prose=False) is not None)


def correctness_reward(reply: str, atype: str, answer: Answer) -> float:
    """2 for a marked answer that matches exactly. Nothing for a near miss, or for a name met while reasoning."""
    given = parse_answer(reply, atype, prose=False)
    return 2.0 * (given is not None and str(given) == str(answer))
