"""From ranked images to a reply: is the subject there, which images to read, and what they say."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mirage import reading
from mirage.citing import Draft
from mirage.config import MirageConfig
from mirage.console import plural
from mirage.judging import IndexJudge
from mirage.modules.reader import Reader
from mirage.question import Kind
from mirage.ranking import Ranking
from mirage.request import Request
from mirage.seeing import whether_seen
from mirage.verdict import chance

_SPARE_MATCHES = 10  # read in place of better ones whose originals cannot be opened
_DOUBTFUL = 0.1  # below this chance, a match is not worth mentioning


class Answering:
    """The work of one question, by retrieval."""

    def __init__(
        self,
        request: Request,
        ranking: Ranking,
        judge: IndexJudge,
        reader: Reader,
        config: MirageConfig,
        compressed: bool,
        room: int,
    ) -> None:
        self._request, self._ranking, self._judge, self._reader = request, ranking, judge, reader
        self._config, self._compressed, self._room = config, compressed, room
        self._subject = request.question.subject
        self._notes: list[str] = []
        self._turned_down: set[int] = set()  # by the reader, in favour of a lower match

    def run(self) -> Draft:
        request, kind = self._request, self._request.kind
        if self._subject is None or request.strategy == "all":
            return self._without_retrieval()
        if self._config.is_paper:
            return self._by_the_papers_rule()
        limit = request.k or self._config.max_kept
        presence = float(chance(self._presence()))
        present = presence > 0.5
        if kind is Kind.EXISTS:
            text = request.say("Yes" if present else "No")
            return self._draft(text, self._kept()[:limit] if present else [], confidence=max(presence, 1 - presence))
        granted = request.question.takes_for_granted
        if not present and granted and request.abstain:
            if self._ranking.logits.max() > 0 and presence > _DOUBTFUL:
                self._notes.append("There is a doubtful match. --no-abstain (abstain=False) answers from it.")
            return self._draft(f'Nothing was found that matches "{self._subject}".', [], found=False)
        if not present and not granted and kind is Kind.COUNT and not request.choices:
            return self._draft("0", [])
        if request.asks_if_seen and self._compressed:
            yes, rows = whether_seen(request, self._ranking, self._judge, self._config)
            confidence = presence * max(yes, 1 - yes) + (1 - presence) / 2  # about the wrong image, it is a guess
            return self._draft(request.say("Yes" if yes > 0.5 else "No"), rows, found=present, confidence=confidence)
        kept = self._kept()
        if kind is Kind.COUNT and len(kept) > 1:  # several photos may show the same things, so a total would mislead
            self._notes.append("Other images match too. This count is for the best match alone.")
            limit = 1
        return self._read(kept, limit, presence if granted else 1.0)

    def _by_the_papers_rule(self) -> Draft:
        """If any image scores a half, the best ``k`` are read, whatever they score. If none does, the best one."""
        request = self._request
        likely = int((self._ranking.logits >= 0).sum())
        if not likely and request.abstain:
            self._notes.append("--no-abstain (abstain=False) answers from the best match, as the paper's model does.")
            return self._draft("Nothing was found that fits the question.", [], found=False)
        rows = self._ranking.best((request.k or min(likely, self._config.max_kept)) if likely else 1)
        return self._read(rows, len(rows), presence=1.0 if likely else self._ranking.scores(rows)[0])

    def _presence(self) -> float:
        """The logit that the subject is in the collection. Where the retriever is unsure, a reader looks too."""
        request, model = self._request, self._config.presence
        unaided = model.by_retriever(self._ranking.logits.numpy())
        # The retriever scores any dog well for "dog in a hat", so a plain Yes is always checked.
        exists = request.kind is Kind.EXISTS
        if not -model.sure < unaided < (math.inf if exists else model.sure):
            return unaided
        revised = None
        if not self._compressed or (exists and request.second_look):
            revised = self._checked(glances=False)
        if revised is None and exists and self._compressed:  # also when no original could be opened
            revised = self._checked(glances=True)
        return unaided if revised is None else revised

    def _checked(self, *, glances: bool) -> float | None:
        """That logit once a reader has seen the best matches. None if it was not to be asked, or could not be."""
        model, logits = self._config.presence, self._ranking.logits.numpy()
        blend = model.glance if glances else model.look
        if not blend.reader:
            return None
        verdicts: dict[int, float] = {}
        for row in self._kept()[: 1 if glances else self._config.max_kept]:
            # Images turned down no longer count as evidence, and each further try must clear a higher bar.
            before = model.by_retriever(np.delete(logits, list(verdicts))) - math.log(len(verdicts) + 1)
            if before < -model.sure:
                break
            if (opinion := self._judge.opinion(row, self._subject or "", compressed=glances)) is None:
                continue
            if (verdict := blend(before, opinion)) > 0:
                self._turned_down = set(verdicts)
                return verdict
            verdicts[row] = verdict
        return max(verdicts.values(), default=None)

    def _kept(self) -> list[int]:
        """The best match, and the likely ones close behind it."""
        ranked = self._ranking.best((self._request.k or self._config.max_kept) + _SPARE_MATCHES)
        best, *rest = (row for row in ranked if row not in self._turned_down)
        floor = max(0.0, self._ranking.logit(best) - self._config.keep_margin)
        return [best, *(row for row in rest if self._ranking.logit(row) >= floor)]

    def _without_retrieval(self) -> Draft:
        everything = self._request.strategy == "all"
        rows = self._ranking.best(self._request.k or (None if everything else self._config.max_kept))
        if len(rows) < len(self._judge) and self._subject is None:
            self._notes.append(
                f"The question names nothing to look for, so only the first {plural(len(rows), 'image')} went to the "
                "reader. Name what they should show, or give it as `find` (--find)."
            )
        return self._read(rows, len(rows), presence=1.0)

    def _read(self, rows: list[int], limit: int, presence: float) -> Draft:
        request, found = self._request, presence > 0.5
        views = self._judge.views(compressed=self._compressed)
        shown = reading.fit(views, rows, limit, self._room, self._config.detail_tiles)
        if not shown:
            text = "The matching originals cannot be opened, so there is no answer."
            return self._draft(text, rows[:limit], found=found)
        if left_out := min(limit, sum(row not in self._judge.unreadable for row in rows)) - len(shown):
            self._notes.append(
                f"Only {len(shown):,} of {plural(len(shown) + left_out, 'kept image')} fit in the reader's context "
                f"of {self._reader.context:,} tokens. The best matches were read."
            )
        # In the input's order, which may carry meaning, as frames do.
        images = [shown[row] for row in sorted(shown)]
        prompt = request.prompt(compressed=self._compressed)
        if self._compressed and request.asks_if_seen and len(self._judge) == 1:  # nothing is left to pick out
            prompt = reading.SEEN_PROMPT.format(request.question.asked)
        pieces = self._reader.prompt.turn(images, prompt)
        confidence = None
        if request.choices or request.kind is Kind.YES_NO:
            choices = request.choices or ["yes", "no"]
            text, sureness = reading.choose(self._reader, pieces, choices)
            text = text if request.choices else request.say(text.capitalize())
            confidence = presence * sureness + (1 - presence) / len(choices)
        elif request.kind is Kind.COUNT:
            text = reading.count(self._reader, pieces, request.max_new_tokens)
        else:
            text = reading.write(self._reader, pieces, request.max_new_tokens, self._notes)
        return self._draft(text, list(shown), found=found, confidence=confidence)

    def _draft(self, text: str, rows: Sequence[int], *, found: bool = True, confidence: float | None = None) -> Draft:
        return Draft(text, rows, self._ranking.scores(rows), found, confidence, notes=self._notes)
