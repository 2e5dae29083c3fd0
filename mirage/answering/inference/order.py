"""The order of the images, and the tests that depend on it: of a position, or of a neighbouring image."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from mirage.answering.inference.collection import Collection
from mirage.answering.inference.logits import SURE
from mirage.plans.language import COMPARISONS, MARK


def order_of(collection: Collection) -> tuple[np.ndarray, bool]:
    """The rows from first to last, and whether dates ordered them."""
    dates = {row: date for row, date in enumerate(collection.dates()) if date is not None}
    if len(dates) == len(collection):
        return np.array(sorted(dates, key=dates.__getitem__)), True
    return np.arange(len(collection)), False


def ordered_logits(test: str, logits: Mapping[str, np.ndarray], order: np.ndarray) -> np.ndarray:
    """For each row and then for an unseen image, as ``logits`` has them for each phrase."""
    phrase, offset, *comparison = test.split(MARK)
    places = np.argsort(order) + int(offset)
    if phrase:
        return np.append(logits[phrase][order[places.clip(0, len(order) - 1)]], logits[phrase][-1])
    sign, number = comparison[0], int(comparison[1])
    fits = COMPARISONS[sign](places + 1 if number >= 0 else places - len(order), number)
    return np.append(np.where(fits & (places >= 0) & (places < len(order)), SURE, -SURE), 0)
