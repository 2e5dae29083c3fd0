"""The part of a collection that a question is about: a period, the videos, or the images that have a date."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import numpy as np

from mirage.answering.evidence import Draft
from mirage.answering.request import Request
from mirage.index.view import Index
from mirage.media.sources import suffix_of, video
from mirage.plans.language import First, Last
from mirage.query.query import Kind
from mirage.retrieval.writing import Writing
from mirage.runtime.console import plural

# Not "a video game", nor "playing videos".
_VIDEOS = re.compile(
    r"(\b(in|from|of|among|across|which|many|any|all|my|our|me|find)|^)( (the|this|that|these|those|a))? ?"
    r"\b(videos|video(?! (game|cam|call|screen|monitor|control|consol|project|record|store|player)))\b",
    re.IGNORECASE,
)
_OF_NOTHING = {"take", "took", "taken", "shot", "pics", "shots", "video", "videos", "everything", "anything", "got"}


@dataclass
class Scope:
    rows: np.ndarray | None = None
    """None for all."""
    notes: list[str] = field(default_factory=list)
    empty: str | None = None
    """Why no image is left."""
    unseen: int = 0
    """Files that the question is about, and that could not be read."""

    @classmethod
    def of(cls, request: Request, index: Index) -> Scope:
        scope, period, kept = cls(unseen=len(index.skipped)), request.query.period, np.ones(len(index), bool)
        if request.plan is None and len(index) > 1 and _VIDEOS.search(request.query.text):
            kept, scope.unseen = (
                index.is_frame,
                sum(suffix_of(one.path or "") in video.SUFFIXES for one in index.skipped),
            )
            scope.empty = None if kept.any() else "No video is indexed, so there is nothing to answer from."
        if period is not None or isinstance(request.scan_plan, First | Last):
            days = index.store.listing.dates[index.entries].astype("datetime64[D]")
            undated = index.rows(np.flatnonzero(kept & np.isnat(days))).files
            left_out = f"{plural(undated, 'file')} with no date {'was' if undated == 1 else 'were'} left out."
            if period is not None:
                within = (np.clip(days, *np.array(span, "datetime64[D]")) == days for span in period.spans)
                kept = kept & np.any([np.zeros(len(days), bool), *within], axis=0)
                scope.notes = [f"Only what is dated {period} was searched.", *[left_out] * bool(undated)]
                scope.empty = scope.empty or (None if kept.any() else f"Nothing is dated {period}.")
            elif undated and not np.isnat(days[kept]).all():
                kept, scope.notes = kept & ~np.isnat(days), [f"Images are in order of date. {left_out}"]
        scope.rows = None if kept.all() else np.flatnonzero(kept)
        return scope

    def share_unseen(self, index: Index) -> float:
        return self.unseen / (self.unseen + index.files)


def of_everything(request: Request, index: Index) -> Draft | None:
    """For "photos from 2008" or "Show me my videos", which leave nothing to look for."""
    query = request.query
    if (query.period is None and not _VIDEOS.search(query.text)) or query.find or request.choices:
        return None
    if set(Writing.of(query.text).terms) - _OF_NOTHING or Writing.of(query.text).kind or query.kind is Kind.SUMMARY:
        return None
    if re.search(r"\b(what|when|who|why|where)\b(?! (photo|pic|image|video))", query.text, re.IGNORECASE):
        return None
    rows = np.argsort(index.store.listing.dates[index.entries], kind="stable")
    rows = rows[np.sort(np.unique(index.store.listing.position[index.entries[rows]], return_index=True)[1])]
    text = f"Found {plural(len(rows), 'file' if index.is_frame.any() or len(rows) < len(index) else 'image')}."
    if re.match("how many", query.text, re.IGNORECASE):
        text = str(len(rows))
    elif re.match(r"(do|did|have|is|are|were)\b", query.text, re.IGNORECASE):
        text = request.say("Yes")
    cited = rows[: request.k].tolist()
    return Draft(text, cited, [1.0] * len(cited), read_as="List them all, by date.")


def nothing_within(scope: Scope, request: Request) -> Draft:
    """Where every file has a date, a period without any settles a count or a yes/no question."""
    query, draft = (
        request.query,
        Draft(scope.empty or "", found=False, read_as="Look in what the question singles out."),
    )
    replies = {Kind.COUNT_IMAGES: "0", Kind.EXISTS: "No."}
    if len(scope.notes) == 1 and not scope.unseen and not request.choices and query.kind in replies:
        draft.text, draft.found, draft.notes = replies[query.kind], True, [draft.text]
    return draft
