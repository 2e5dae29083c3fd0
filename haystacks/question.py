"""A question, and the benchmark's three ways of wording one."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

INSTRUCTION = "You are given a set of images. Please answer the following question in Yes or No: "
TEMPLATES = {
    "single": "For the image with {an anchor}, is there {a target}?",
    "all": "For all images with {an anchor}, do all of them contain {a target}?",
    "any": "For all images with {an anchor}, do any of them contain {a target}?",
}
SLOT = re.compile(r"\{(an? )?(anchor|target)\}")
_WORDED = re.compile(
    r"For (?:the image|all images) with (?:an? )?(?P<anchor>.+), "
    r"(?:is there|do (?P<kind>all|any) of them (?:contain|have)) (?:an? )?(?P<target>.+)\?",
    re.IGNORECASE,
)


class Meaning(NamedTuple):
    kind: str
    """A key of ``TEMPLATES``."""
    anchor: str
    target: str

    def worded(self, wording: str | None = None) -> str:
        def filled(slot: re.Match[str]) -> str:
            name = getattr(self, slot[2])
            return with_article(name) if slot[1] else name

        return SLOT.sub(filled, wording or TEMPLATES[self.kind])


@dataclass(frozen=True)
class Question:
    text: str
    answer: str
    """``"yes"`` or ``"no"``."""
    needles: list[str]
    """The photos that hold the anchor. Paths are relative to the COCO folder."""
    distractors: list[str]
    extra: Mapping[str, Any] = field(default_factory=dict)
    """The other keys of its entry in a file, such as ``id``."""

    @property
    def size(self) -> int:
        return len(self.needles) + len(self.distractors)

    @property
    def prompt(self) -> str:
        """What the paper gives every model."""
        return INSTRUCTION + self.text

    @property
    def meaning(self) -> Meaning | None:
        """The kind, anchor and target, if the text follows one of the benchmark's templates."""
        found = _WORDED.fullmatch(" ".join(self.text.split()))
        return Meaning((found["kind"] or "single").lower(), found["anchor"], found["target"]) if found else None


def with_article(name: str) -> str:
    return f"{'an' if name.lower().startswith(tuple('aeiou')) else 'a'} {name}"
