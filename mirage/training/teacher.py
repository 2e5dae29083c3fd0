"""The detail reader as a teacher: its brief replies to many questions about each picture, all read in one batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
import transformers
from torch import nn

from mirage.backbones.llm.language_model import LanguageModel
from mirage.losses import language
from mirage.losses.script import Script
from mirage.readers.llama import BRIEF_HINT

_STEPS = 5  # the longest reply that is taught, with its end. Longer ones are sentences, and are left out


class Lesson(NamedTuple):
    question: str
    reply: str
    probabilities: torch.Tensor
    """The teacher's, for each token of the reply and for its end: [tokens, vocabulary]."""


@torch.no_grad()
def teach(llm: LanguageModel, pixels: torch.Tensor, questions: Sequence[Sequence[str]]) -> list[list[Lesson]]:
    """``pixels`` are [pictures, side, side, 3] bytes, of any one size. Each picture has a question or more."""
    prompt, [end] = llm.prompt, llm.prompt.end_of_reply
    with llm.without_lora():
        steps = _greedy(llm, _views(llm, pixels), questions)  # [pictures, questions, steps, vocabulary]
    # It ends a reply with a full stop, which people's answers and ours do not have.
    others = sorted({*llm.stop_ids, *prompt.words(".")} - {end})
    steps[..., end] += steps[..., others].sum(dim=-1)
    steps[..., others] = 0
    lessons: list[list[Lesson]] = [[] for _ in questions]
    for row, replies in enumerate(steps.argmax(dim=-1).tolist()):
        for column, (question, ids) in enumerate(zip(questions[row], replies, strict=False)):
            ids = ids[: ids.index(end)] if end in ids else []
            # The pupil is given text, so that must come back to the tokens that the probabilities are for.
            if (reply := prompt.decode(ids)) and prompt.reply(reply) == ids:
                lessons[row].append(Lesson(question, reply, steps[row, column, : len(ids) + 1]))
    return lessons


def _views(llm: LanguageModel, pixels: torch.Tensor) -> torch.Tensor:
    assert llm.detail is not None
    side = llm.detail.preprocessing.side
    enlarged = nn.functional.interpolate(pixels.permute(0, 3, 1, 2).float(), (side, side), mode="bicubic")
    return llm.detail.embed(enlarged.clamp(0, 255).permute(0, 2, 3, 1))


def _greedy(llm: LanguageModel, views: torch.Tensor, questions: Sequence[Sequence[str]]) -> torch.Tensor:
    """A picture's questions branch from one reading of it, and then grow by a token each at every step."""
    prompt, count = llm.prompt, max(map(len, questions))
    scripts, last = [], []
    for view, asked in zip(views, questions, strict=True):
        script, image = Script(), prompt.image(view)
        turns = [prompt.turn([image], f"{question}\n{BRIEF_HINT}") for question in asked]
        shown = script.read(turns[0][: 1 + len(image)])
        ends = [script.read(turn[1 + len(image) :], shown) for turn in turns]
        scripts.append(script)
        last.append(ends + ends[:1] * (count - len(ends)))
    embeds, cache = language.embed(llm, scripts), transformers.DynamicCache(config=llm.llama.config)
    sees = language.sight(scripts, embeds)
    places = torch.arange(len(scripts), device=embeds.device)[:, None], torch.tensor(last, device=embeds.device)
    hidden, sees = language.read(llm, embeds, sees, cache)[places], sees[places]  # [pictures, questions, ...]
    itself = torch.eye(count, dtype=torch.bool, device=sees.device).expand(len(sees), -1, -1)
    steps = []
    while True:
        steps.append(llm.llama.get_output_embeddings()(hidden).float().softmax(dim=-1))
        if len(steps) == _STEPS:
            return torch.stack(steps, dim=2)
        sees = torch.cat([sees, itself], dim=-1)
        hidden = language.read(llm, llm.llama.get_input_embeddings()(steps[-1].argmax(dim=-1)), sees, cache)
