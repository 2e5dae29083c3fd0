"""Judging a reply: strictly, or by the authors' lenient rule."""

import re

from haystacks.errors import HaystackError

_WORD = re.compile(r"[a-z0-9]+(?:[-'\u2019.][a-z0-9]+)*")
# Where NLTK's `word_tokenize`, which the authors use, parts a word from its neighbours.
_NLTK_BREAK = re.compile(
    r"""[\s;@#$%&?!*()\[\]{}<>"`\u00ab\u00bb\u2018\u2019\u201c\u201d\u201e\u2012-\u2015]
    | [:,](?!\d) | \.{2,} | -- | \.(?=[\])}>"'\u201d\u2019]*(?:\s|$)) | (?<!\w)' | '(?:s|m|d|ll|re|ve)?(?!\w)""",
    re.VERBOSE,
)


def read_reply(reply: str) -> str | None:
    """``"yes"`` or ``"no"`` if the reply gives one and not the other. Reasoning in ``<think>`` tags is left out."""
    said = reply.rpartition("</think>")[2].partition("<think>")[0].lower()
    # A full stop joins "no.1", but not the sentences of "Yes.There is".
    words = {"yes", "no"}.intersection(_WORD.findall(re.sub(r"\.(?!\d)", " ", said)))
    return words.pop() if len(words) == 1 else None


def is_correct(reply: str, answer: str, rule: str = "strict") -> bool:
    """Under ``"lenient"``, the authors' rule, the answer need only be among the words: "yes or no" is always right."""
    if rule == "strict":
        return read_reply(reply) == answer
    if rule == "lenient":
        return answer in _NLTK_BREAK.split(reply.lower())
    raise HaystackError(f"rule must be 'strict' or 'lenient', not {rule!r}.")
