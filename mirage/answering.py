"""From ranked images to an answer: is the thing there, which images to read, and what to reply."""

from __future__ import annotations

import math
import os

import numpy as np

from mirage import reading
from mirage.config import MirageConfig
from mirage.console import plural
from mirage.images.decode import UnreadableImage
from mirage.modules.reader import Reader
from mirage.page import MAX_THUMBNAILS, thumbnail
from mirage.question import Kind
from mirage.ranking import Ranking
from mirage.request import ABOUT_IMAGES, Request
from mirage.results import Answer

_SPARE_MATCHES = 10  # read in place of better ones whose originals cannot be opened
_MAX_NAMED_ORIGINALS = 5
_DOUBTFUL = 0.1  # below this chance, a match is not worth mentioning


class Answering:
    """The work of one question."""

    def __init__(
        self, request: Request, ranking: Ranking, reader: Reader, views: reading.Views, config: MirageConfig, room: int
    ) -> None:
        self._request, self._ranking, self._reader, self._views = request, ranking, reader, views
        self._config, self._room = config, room
        self._size = len(ranking.index)
        self._subject = request.question.subject
        self._notes = list(ranking.index._notes)
        self._turned_down: set[int] = set()  # by the reader, in favour of a lower match

    def run(self) -> Answer:
        request, kind = self._request, self._request.kind
        if self._subject is None or request.reads_all:
            return self._without_retrieval()
        if self._config.is_paper:
            return self._by_the_papers_rule()
        if not self._config.calibrated:
            self._notes.append("Scores are not calibrated for this encoder: trust their order more than their size.")
        limit = request.k or self._config.max_kept
        presence = 0.5 + 0.5 * math.tanh(self._presence() / 2)  # a sigmoid that cannot overflow
        present = presence > 0.5
        if kind is Kind.EXISTS:
            text = request.say("Yes" if present else "No")
            return self._answer(text, self._kept()[:limit] if present else [], confidence=max(presence, 1 - presence))
        granted = request.question.takes_for_granted
        if not present and granted and request.abstain:
            if self._ranking.logits.max() > 0 and presence > _DOUBTFUL:
                self._notes.append("There is a doubtful match. --no-abstain (abstain=False) answers from it.")
            return self._answer(f'Nothing was found that matches "{self._subject}".', [], found=False)
        if not present and not granted and not request.choices:
            return self._answer("0", [])
        if kind in ABOUT_IMAGES:
            return self._list_matches(found=present)
        kept = self._kept()
        if kind is Kind.COUNT and len(kept) > 1:  # several photos may show the same things, so a total would mislead
            self._notes.append("Other images match too. This count is for the best match alone.")
            limit = 1
        return self._read(kept, limit, presence if granted else 1.0)

    def _by_the_papers_rule(self) -> Answer:
        """If any image scores a half, the best ``k`` are read, whatever they score. If none does, the best one."""
        request = self._request
        likely = int((self._ranking.logits >= 0).sum())
        if not likely and request.abstain:
            self._notes.append("--no-abstain (abstain=False) answers from the best match, as the paper's model does.")
            return self._answer("Nothing was found that fits the question.", [], found=False)
        rows = self._ranking.best((request.k or min(likely, self._config.max_kept)) if likely else 1)
        return self._read(rows, len(rows), presence=1.0 if likely else self._ranking.match(rows[0]).score)

    def _presence(self) -> float:
        """The logit that the subject is in the collection. Where the retriever is unsure, the reader looks too."""
        model, logits = self._config.presence, self._ranking.logits.numpy()
        unaided = model.by_retriever(logits)
        # The retriever scores any dog well for "dog in a hat", so a plain Yes is always checked.
        ceiling = math.inf if self._request.kind is Kind.EXISTS else model.sure
        if not (model.look_reader and isinstance(self._views, reading.DetailViews) and -model.sure < unaided < ceiling):
            return unaided
        verdicts: dict[int, float] = {}
        for row in self._kept()[: self._config.max_kept]:
            if (image := self._views.show(row)) is None:
                continue
            # Images turned down no longer count as evidence, and each further try must clear a higher bar.
            before = model.by_retriever(np.delete(logits, list(verdicts))) - math.log(len(verdicts) + 1)
            if before < -model.sure:
                break
            verdict = model.after_look(before, reading.look_for(self._reader, image, self._subject or ""))
            if verdict > 0:
                self._turned_down = set(verdicts)
                return verdict
            verdicts[row] = verdict
        return max(verdicts.values(), default=unaided)

    def _best(self, count: int) -> list[int]:
        return [row for row in self._ranking.best(count) if row not in self._turned_down]

    def _kept(self) -> list[int]:
        """The best match, and the likely ones close behind it."""
        best, *rest = self._best((self._request.k or self._config.max_kept) + _SPARE_MATCHES)
        floor = max(0.0, self._ranking.logit(best) - self._config.keep_margin)
        return [best, *(row for row in rest if self._ranking.logit(row) >= floor)]

    def _list_matches(self, *, found: bool) -> Answer:
        rows = self._best(max(1, int((self._ranking.logits > 0).sum())))
        matches = plural(len(rows), "image")
        listed = f"Found {matches}" if found else "No sure match; the closest is cited"
        text = matches if self._request.kind is Kind.COUNT_IMAGES else listed
        plan = f'Counted the images that the retriever finds likely to show "{self._subject}". It misses small things.'
        return self._answer(f"{text}.", rows[: self._request.k], found=found, plan=plan)

    def _without_retrieval(self) -> Answer:
        if self._request.kind is Kind.COUNT_IMAGES:
            return self._answer(f"{plural(self._size, 'image')}.", [])
        everything = self._request.reads_all
        rows = self._ranking.best(self._request.k or (None if everything else self._config.max_kept))
        if len(rows) < self._size and self._subject is None:
            self._notes.append(
                f"The question names nothing to look for, so only the first {plural(len(rows), 'image')} went to the "
                "reader. Name what they should show, or give it as `find` (--find)."
            )
        return self._read(rows, len(rows), presence=1.0)

    def _read(self, rows: list[int], limit: int, presence: float) -> Answer:
        request, found = self._request, presence > 0.5
        shown = reading.fit(self._views, rows, limit, self._room, self._config.detail_tiles)
        if not shown:
            text = "The matching originals cannot be opened, so there is no answer."
            return self._answer(text, rows[:limit], found=found)
        if left_out := min(limit, sum(row not in self._views.unreadable for row in rows)) - len(shown):
            self._notes.append(
                f"Only {len(shown):,} of {plural(len(shown) + left_out, 'kept image')} fit in the reader's context "
                f"of {self._reader.context:,} tokens. The best matches were read."
            )
        # In the input's order, which may carry meaning, as frames do.
        pieces = self._reader.prompt.turn([shown[row] for row in sorted(shown)], request.prompt)
        confidence = None
        if request.choices or request.kind is Kind.YES_NO:
            choices = request.choices or ["yes", "no"]
            text, chance = reading.choose(self._reader, pieces, choices)
            text = text if request.choices else request.say(text.capitalize())
            confidence = presence * chance + (1 - presence) / len(choices)  # about the wrong image, it is a guess
        elif request.kind is Kind.COUNT:
            text = reading.count(self._reader, pieces, request.max_new_tokens)
        else:
            text, finished = self._reader.generate(pieces, request.max_new_tokens)
            if not finished:
                self._notes.append(f"The reply was cut at max_new_tokens={request.max_new_tokens}.")
        return self._answer(text, list(shown), found=found, confidence=confidence)

    def _answer(
        self,
        text: str,
        rows: list[int],
        *,
        found: bool = True,
        confidence: float | None = None,
        plan: str | None = None,
    ) -> Answer:
        index = self._ranking.index
        evidence = [self._ranking.match(row) for row in rows]
        self._note_lost_originals(rows)
        thumbnails = {
            match.position: thumbnail(index._original(row)) or b""
            for row, match in zip(rows[:MAX_THUMBNAILS], evidence, strict=False)
            if match.path is None
        }
        return Answer(
            question=self._request.question.text,
            text=text,
            found=found,
            evidence=evidence,
            confidence=confidence,
            considered=self._size,
            skipped=index.skipped,
            plan=plan,
            notes=self._notes,
            _thumbnails=thumbnails,
        )

    def _note_lost_originals(self, cited: list[int]) -> None:
        index, lost = self._ranking.index, dict(self._views.unreadable)
        for rank, row in enumerate(cited):
            try:  # hashes the file, so far down a long list only a missing one is tried
                if rank < MAX_THUMBNAILS or not os.path.exists(index._path(row) or ""):
                    index._original(row)
            except UnreadableImage as error:
                lost[row] = str(error)
        for row, reason in list(lost.items())[:_MAX_NAMED_ORIGINALS]:
            self._notes.append(f"The original of a match cannot be opened: {index._path(row)}: {reason}.")
        if len(lost) > _MAX_NAMED_ORIGINALS:
            self._notes.append(f"Nor can {len(lost) - _MAX_NAMED_ORIGINALS:,} more. Is their drive connected?")
