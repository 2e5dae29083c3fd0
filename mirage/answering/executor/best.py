"""The step that answers from the best few images: whether the subject is there, which to keep, and what they say."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from mirage.answering.collection import IndexCollection, Reply
from mirage.answering.executor.dispatch import execute
from mirage.answering.executor.facts import name_of_fact
from mirage.answering.executor.values import ask, ask_of_page, value_in
from mirage.answering.inference.beliefs import Shortlist
from mirage.answering.inference.finding import UNSURE_BELOW, yes_or_no
from mirage.answering.inference.logic import holds
from mirage.answering.inference.logits import logit, sigmoid
from mirage.answering.inference.result import Coverage, Result
from mirage.answering.inference.scan import chosen, whether_visible
from mirage.answering.receipts import receipts_in
from mirage.answering.selecting import wants_whole_receipts
from mirage.plans import language as lang
from mirage.plans.editing import absent
from mirage.plans.filters import Says
from mirage.readers.llama import SEEN_PROMPT
from mirage.readers.replies import agreeing
from mirage.results.notes import Note, Noted
from mirage.results.values import priced, spell
from mirage.retrieval.scoring import probabilities, ranked

_SHORTLIST = 16  # candidates for "the photo with the truck"
_FOR_THE_SUBJECT = 0.5  # of the crops, which leaves some for the thing that is asked about
_SPARE_MATCHES = 10  # read in place of better ones whose originals cannot be opened
_DOUBTFUL = 0.1  # below this probability, a match is not worth mentioning
_MAY_FIT = -1.5  # a logit. One image can settle "all" or "any", so it pays to read doubtful ones too
_CITED_PAGES = 5


@execute.register
def _best(plan: lang.Best, collection: IndexCollection) -> Result:
    matches = BestMatches(plan, collection)
    if plan.where is None and (collection.relevance is not None or collection.taken is not None):
        return matches.by_text()
    return matches.by_presence() if collection.readers.backbone.has_planner else matches.by_threshold()


class BestMatches:
    def __init__(self, plan: lang.Best, collection: IndexCollection) -> None:
        self._plan, self._collection, self._request = plan, collection, collection.request
        self._config = config = collection.readers.backbone.config
        self._limit = self._request.k or config.max_kept
        self._visible = partial(whether_visible, settings=config.scan, vocabulary=config.vocabulary)
        self._logits = np.zeros(len(collection)) if collection.relevance is None else collection.relevance
        self._fit({})

    def by_presence(self) -> Result:
        """Read the best matches, if the subject is in the collection at all."""
        request, plan = self._request, self._plan
        if request.strategy == "all":
            return self._read_together(ranked(self._logits, request.k), presence=1.0)
        if plan.where is None or (request.asks_if_seen and len(self._collection) == 1):
            return self._about(ranked(self._logits), presence=1.0)
        presence, kept = self._locate(plan.where)
        if not plan.granted:
            counts = self._read.reply == "number" and not request.choices and request.query.guess is None
            if counts and presence <= 0.5:
                cited = kept[: int(presence > 1 - UNSURE_BELOW)]
                return self._result(Result(0, unsure=bool(cited)), cited)
            return self._about(kept, 1.0)
        if request.abstain and presence <= 1 - UNSURE_BELOW:
            failure = Note.NOT_FOUND(things=lang.sought(plan.where) or ["it"], without=list(absent(plan.where)))
            doubtful = self._logits.max() > 0 and presence > _DOUBTFUL
            return Result(found=False, failure=failure, notes=[Note.DOUBTFUL()] * bool(doubtful))
        result = self._about(kept, presence)
        result.unsure = result.unsure or (request.abstain and presence < UNSURE_BELOW)
        return result

    def by_threshold(self) -> Result:
        """The paper's rule. If any image scores a half, the best ``k`` are read. If none does, the best one."""
        request = self._request
        if request.strategy == "all":
            return self._read_together(ranked(self._logits, request.k), presence=1.0)
        likely = int((self._logits >= 0).sum())
        if not likely and request.abstain:
            return Result(found=False, failure=Note.NOTHING_FITS())
        rows = ranked(self._logits, (request.k or min(likely, self._limit)) if likely else 1)
        return self._read_together(rows, presence=1.0 if likely else probabilities(self._logits, rows)[0])

    def by_text(self) -> Result:
        """From the one best page. A receipt's total and date need no reader."""
        request, collection, value = self._request, self._collection, self._plan.value
        rows = collection.index.distinct(ranked(self._logits))
        alike = collection.taken is not None or any(isinstance(one, Says) for one in request.query.filters)
        receipts = receipts_in(collection.index)
        is_a_fact = isinstance(value, lang.Amount | lang.Date) and request.reader == "auto" and not request.choices
        each = receipts.once(rows) if wants_whole_receipts(collection) or value == lang.Amount() else rows
        notes = [Note.FIRST_ONLY(images=len(each))] * (alike and len(each) > 1)
        cited = (each if isinstance(value, lang.Amount) else rows)[: request.k or _CITED_PAGES]
        if is_a_fact:
            assert value is not None
            values = {row: own for row in cited if (own := value_in(collection, row, value, None)) is not None}
            if cited[0] in values:
                result = Result(values[cited[0]], replies=dict(values), notes=notes)
                return self._result(
                    self._in_its_currency(result, cited[0]) if value == lang.Amount() else result, cited
                )
            if (
                value == lang.Amount()
                and receipts[cited[0]].lines
                and request.abstain
                and collection.questioner.is_ours
            ):
                return self._result(self._total_by_reader(cited[0], notes), cited)
        for row in cited:
            response, unsupported = ask_of_page(collection, row, self._read)
            if response is not None:
                result = Result(response.value, choice=response.choice, replies={row: response.value}, notes=notes)
                if unsupported is not None:
                    result = Result(failure=Note.UNREAD(), notes=notes) if request.abstain else result
                    result.notes.append(unsupported)
                return self._result(result, list(dict.fromkeys([row, *cited])))
        return self._result(Result(failure=Note.CANNOT_OPEN()), cited)

    def _total_by_reader(self, row: int, notes: list[Noted]) -> Result:
        """Ours often takes the amount before tax, or the cash that was handed over, so the text has to bear it out."""
        response, _ = ask_of_page(self._collection, row, self._read)
        total = response and receipts_in(self._collection.index)[row].confirmed(spell(response.value))
        if total is None:
            return Result(failure=Note.NO_TOTAL(), notes=notes)
        return self._in_its_currency(Result(total, replies={row: total}, unsure=True, notes=notes), row)

    def _in_its_currency(self, result: Result, row: int) -> Result:
        receipts = receipts_in(self._collection.index)
        if len({receipts[one].currency for one in result.replies}) > 1:
            result.replies = {one: priced(total, receipts[one].currency) for one, total in result.replies.items()}
        if currency := receipts[row].currency:
            result.notes.append(Note.IN_CURRENCY(currency=currency))
        return result

    @property
    def _read(self) -> lang.Read:
        """What a reader is asked, where one has to stand in for the plan's own way to its value."""
        value, question = self._plan.value, self._request.query.prompt
        if isinstance(value, lang.Read):
            return value
        if isinstance(value, lang.Number):
            return lang.Read(f"How many {value.thing or self._request.query.subject} are there?", "number")
        return lang.Read(question, "yes/no" if isinstance(value, lang.Condition) else "word")

    def _locate(self, where: lang.Condition) -> tuple[float, list[int]]:
        """The probability that some image fits; and the best match, with likely ones close behind it."""
        collection, config = self._collection, self._config
        rerankings = collection.by_zoom(_FOR_THE_SUBJECT if self._request.asks_if_seen else 1)
        if self._needs_originals:
            rerankings += collection.by_pixels(config.max_kept)
        visible = self._visible(lang.Any(where), collection, rerankings=rerankings)
        presence = visible.probability
        if self._plan.granted:
            presence = float(sigmoid(logit(presence) + logit(config.scan.granted)))
        self._fit(visible.reranked)
        index, wanted = collection.index, self._limit + _SPARE_MATCHES
        best, *rest = index.distinct(ranked(self._logits, wanted + index.repeats))[:wanted]
        floor = _MAY_FIT if self._sought_in_each else max(0.0, self._logits[best] - config.keep_margin)
        return presence, [best, *(row for row in rest if self._logits[row] >= floor)]

    @property
    def _sought_in_each(self) -> str | None:
        """The dog, in "Do all the photos with a truck show a dog?"."""
        match self._request.query.instead_of:
            case lang.All(lang.Shows() as seen, lang.Condition()) | lang.Any(lang.Shows() as seen, lang.Condition()):
                return seen.phrase({}) if self._request.allows_yes_no else None
        return None

    @property
    def _needs_originals(self) -> bool:
        return not self._collection.readers.reads_tokens(self._request)

    def _fit(self, reranked: dict[tuple[int, str], float]) -> None:
        """Sets each image's logit of being the one that is meant."""
        if (where := self._plan.where) is None:
            return
        names = sorted(set(lang.phrases(where)))  # as a scan scores them, so that there is no second pass
        logits = dict(zip(names, self._collection.logits(names).T, strict=True))
        for (row, name), value in reranked.items():
            logits[name][row] = value
        joint = (
            None if isinstance(where, lang.Shows) else holds(where, {n: sigmoid(one) for n, one in logits.items()}, {})
        )
        self._logits = logits[names[0]] if joint is None else logit(joint)

    def _about(self, kept: list[int], presence: float) -> Result:
        request, value, limit = self._request, self._plan.value, self._limit
        if thing := self._sought_in_each:
            return self._all_or_any(thing, kept, presence)
        if isinstance(value, lang.Number) and not request.choices and self._config.counter:
            return self._number(kept, presence)
        if not isinstance(value, lang.Read | lang.Condition | lang.Amount | lang.Number) and not request.choices:
            return self._facts(kept[:limit], presence)
        by_scores = request.scans or not (self._needs_originals or request.wants_llama)
        if request.asks_if_seen and self._plan.where is not None and by_scores:
            return self._seen_in(presence)
        notes = []
        if self._read.reply == "number" and len(kept) > 1:  # several photos may show the same things, so no total
            notes, limit = [Note.BEST_COUNTED()], 1
        # The compressed reader is taught with several images at once, as in the paper.
        if not self._needs_originals or self._plan.where is None:
            return replace(result := self._read_together(kept[:limit], presence), notes=notes + result.notes)
        result = self._from_replies(self._read_each(kept, limit, self._read), kept[:limit], presence)
        return replace(result, notes=notes + result.notes)

    def _all_or_any(self, thing: str, kept: list[int], presence: float) -> Result:
        """One Yes settles "any", and one No "all". Only such images are then cited."""
        replies = self._read_each(kept, self._limit, lang.Read(SEEN_PROMPT.format(thing), "yes/no"))
        settles = isinstance(self._request.query.instead_of, lang.Any)
        witnesses = [reply for reply in replies if reply.response.value is settles]
        return self._from_replies(witnesses or replies, kept[: self._limit], presence)

    def _seen_in(self, presence: float) -> Result:
        """The best match is often not the image that is meant, so each candidate counts by its probability of that."""
        request, collection, config, plan = self._request, self._collection, self._config, self._plan
        assert isinstance(plan.value, lang.Condition)
        rerankings = collection.by_zoom()
        rerankings += collection.by_pixels(config.scan.looks) if request.second_look else []
        rerankings += collection.by_tokens(request.k or 1)
        shortlist, even = (
            Shortlist(ranked(self._logits, request.k or _SHORTLIST), config.verdict),
            request.prior == "even",
        )
        visible = self._visible(
            lang.Any(plan.value, plan.where), collection, shortlist=shortlist, rerankings=rerankings, even=even
        )
        yes = visible.probability
        result = Result(yes > 0.5, found=presence > 0.5, coverage=Coverage(len(collection)) if request.scans else None)
        result.confidence = presence * max(yes, 1 - yes) + (1 - presence) / 2  # about the wrong image, it is a guess
        result.choice = chosen(yes_or_no(yes), request.choices)[1] if request.choices else None
        return self._result(result, collection.index.distinct(visible.rows)[: self._limit])

    def _number(self, kept: list[int], presence: float) -> Result:
        """In the best match alone, since several photos may show the same things."""
        assert self._plan.value is not None
        if (number := value_in(self._collection, row := kept[0], self._plan.value, self._plan.where)) is None:
            return self._result(Result(failure=Note.NO_VALUES(images=1)), [row])
        notes = [Note.BEST_COUNTED()] * (len(kept) > 1)
        return self._result(Result(number, found=presence > 0.5, replies={row: number}, notes=notes), [row])

    def _facts(self, rows: list[int], presence: float) -> Result:
        collection, value = self._collection, self._plan.value
        own = {
            row: collection.name(row) if value is None else value_in(collection, row, value, self._plan.where)
            for row in rows
        }
        if value == lang.Date() and own[rows[0]] is None and collection.index.is_frame[rows[0]]:
            return self._result(
                Result(collection.name(rows[0]), found=presence > 0.5, notes=[Note.NAMED_INSTEAD()]), rows
            )
        known = {row: one for row, one in own.items() if one is not None}
        failure = None if rows[0] in known else _lacking(value)
        result = Result(own[rows[0]], found=presence > 0.5, replies=dict(known), failure=failure)
        return self._result(replace(result, differ=len(set(known.values())) > 1), rows)

    def _read_each(self, rows: list[int], limit: int, read: lang.Read) -> list[Reply]:
        """The first that can be opened. Shown several at once, a small reader blends them into a reply for none."""
        return list(islice(filter(None, (ask(self._collection, row, read) for row in rows)), limit))

    def _read_together(self, rows: list[int], presence: float) -> Result:
        collection, seen = self._collection, self._plan.value
        prompt = collection.readers.prompt(self._request, self._read)
        if isinstance(seen, lang.Shows) and not self._needs_originals and len(rows) == 1:  # nothing to pick out
            prompt = SEEN_PROMPT.format(seen.phrase({}))
        reply = collection.reply(rows, len(rows), prompt, self._read)
        return self._from_replies([reply] if reply else [], rows, presence)

    def _from_replies(self, replies: list[Reply], wanted: list[int], presence: float) -> Result:
        found, read = presence > 0.5, self._read
        if not replies:
            notes = [Note.FROM_TOKENS()] * self._collection.readers.backbone.llama_reads_tokens
            return self._result(Result(found=found, failure=Note.CANNOT_OPEN(), notes=notes), wanted)
        best = replies[0].response
        share = agreeing([spell(reply.response.value) for reply in replies], read.question) / len(replies)
        guess, trust = 1 / (len(self._request.choices or read.choices) or 2), presence * share
        result = Result(best.value, found=found, choice=best.choice, differ=share < 1)
        result.confidence = None if best.probability is None else trust * best.probability + (1 - trust) * guess
        result.replies = {
            one.rows[0]: one.response.choice or one.response.value for one in replies if len(one.rows) == 1
        }
        return self._result(result, [row for reply in replies for row in reply.rows])

    def _result(self, result: Result, rows: Sequence[int]) -> Result:
        return replace(result, rows=rows, scores=probabilities(self._logits, rows))


def _lacking(value: lang.Node | None) -> Noted:
    return Note.BEST_LACKS(fact=fact) if (fact := name_of_fact(value)) else Note.NO_VALUES(images=1)
