"""The retriever's scale, the step to even odds, and each reranker's weight. None is fitted to one class's labels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from haystacks import Photos
from mirage.answering.inference.logits import sigmoid
from mirage.answering.reading import Originals, Readers
from mirage.answering.reranking import reader_logit
from mirage.backbones.backbone import Subject
from mirage.config.calibration import Blend
from mirage.errors import InputError
from mirage.index.view import Index
from mirage.model import MirageModel
from mirage.readers.llama import LOOK_PROMPT, SEEN_PROMPT
from mirage.retrieval.judging import Judges
from mirage.retrieval.scoring import Scores
from mirage.retrieval.zoom import Crop
from mirage.runtime.console import progress, say
from mirage.training.calibration.logistic import log_loss, logistic, shifts_to_count
from mirage.training.calibration.presence import RARE_THINGS, fit_presence

MIN_CASES = 20  # of each answer
_SHARPNESSES = (50.0, 70.0, 100.0, 160.0)
_DOUBTFUL = -3.0, 5.0  # the logits between which reranking can change an answer
_WORTH_IT = 0.97  # a reranker is used only if it leaves at most this share of the log loss


@dataclass(frozen=True)
class Step:
    """One fitted part, with the log loss of its cases before and after."""

    name: str
    cases: int
    before: float
    after: float
    used: bool = True


def check_labels(truth: np.ndarray) -> None:
    if min(truth.sum(), (~truth).sum()) < MIN_CASES:
        raise InputError(
            f"Calibration needs {MIN_CASES} cases of a thing that is in an image, and {MIN_CASES} of one that is not. "
            f"These labels have {truth.sum():,} and {(~truth).sum():,}. Label more images."
        )


def calibrate_on(model: MirageModel, photos: Photos | None) -> None:
    """The retriever's part of it, if the labels are enough. The rerankers keep their weights."""
    try:
        if photos is None:
            raise InputError("The recipe has no validation images with labels. `mirage calibrate` takes some.")
        check_labels(photos.holds)
        index = model.index(photos.paths, ocr=False)
        truth = photos.holds[index.store.listing.position]
        Calibration(model, index, photos.classes, truth).run(crops=0, glances=0, looks=0)
    except InputError as error:  # which must not cost the run its export
        say(f"The model is not calibrated, so its probabilities cannot be trusted. {error}")


class Calibration:
    """Changes ``model`` in place. ``truth`` is [images of the index, classes]."""

    def __init__(self, model: MirageModel, index: Index, classes: list[str], truth: np.ndarray) -> None:
        self._backbone, self._index, self._classes, self._truth = model.backbone, index, classes, truth
        self._rng, self._steps = np.random.default_rng(0), list[Step]()

    @torch.no_grad()
    def run(self, *, crops: int, glances: int, looks: int) -> list[Step]:
        """Each reranker is weighed on so many cases. With too few, it stays as it is."""
        backbone, index = self._backbone, self._index
        self._fit_retriever()
        backbone.note_labels(self._classes)
        config = backbone.config
        scores, readers, originals = self._scores(), Readers(backbone, None), Originals(index)
        logits, bases, verdict = scores.logits(self._classes), scores.base_logits(self._classes), config.verdict

        def crop(row: int, phrase: str) -> float:
            (text,) = backbone.embed([phrase])
            crop = Crop.around(backbone, index.tokens(row), Subject(text), lambda: originals.open(row))
            return np.nan if crop is None else crop.logit(text)

        def glance(row: int, phrase: str) -> float:
            return reader_logit(readers.compressed, index.tokens(row), SEEN_PROMPT.format(phrase))

        def look(row: int, phrase: str) -> float:
            return reader_logit(readers.checker, originals.open(row), LOOK_PROMPT.format(phrase))

        paired = self._paired()
        if len(paired) >= 2 * MIN_CASES:
            rows, columns = paired.T
            bias, score, base = logistic(
                np.column_stack([logits[rows, columns], bases[columns]]), self._truth[rows, columns]
            )
            verdict = replace(verdict, bias=bias, score=score, base_rate=base)
        even, doubtful = verdict.at_even_odds(logits, bases), self._doubtful(logits)
        verdict = replace(
            verdict,
            zoom=self._weigh("crops", crop, logits, doubtful[:crops]) or verdict.zoom,
            glance=self._weigh("glances", glance, even, paired[: glances * backbone.llama_reads_tokens])
            or verdict.glance,
            look=self._weigh("looks", look, logits, doubtful[:looks]) or verdict.look,
        )
        scan = fit_presence(scores, self._classes, self._truth, config.scan)
        backbone.configure(replace(config, calibrated=True, verdict=verdict, scan=scan))
        return self._steps

    def _scores(self) -> Scores:
        return Scores(Judges(self._backbone), self._index)

    def _logits(self) -> np.ndarray:
        return self._scores().logits(self._classes)

    def _fit_retriever(self) -> None:
        retriever: Any = self._backbone.retriever
        truth, before = self._truth, self._logits()

        def ranking(sharpness: float) -> float:
            retriever.sharpness.fill_(sharpness)
            return _mean_reciprocal_rank(self._logits(), truth)

        retriever.sharpness.fill_(max((float(retriever.sharpness), *_SHARPNESSES), key=ranking))
        bias, weight = logistic(self._logits().ravel(), truth.ravel())
        if weight <= 0:
            raise InputError("The model's scores do not rise with these labels. Check that they are of these images.")
        retriever.scale.mul_(weight)
        retriever.bias.mul_(weight).add_(bias)
        self._keep_counts(before)
        rates = sigmoid(self._scores().base_logits(self._classes))
        retriever.rate_head[-1].bias.add_(float(np.log(truth.mean() / rates.mean())))
        self._steps.append(Step("scores", truth.size, log_loss(before, truth), log_loss(self._logits(), truth)))

    def _keep_counts(self, before: np.ndarray) -> None:
        """A softer maximum ranks better, but lifts some phrases more than others. That would skew their counts."""
        retriever: Any = self._backbone.retriever
        bias, weight = logistic(before.ravel(), self._truth.ravel())
        shifts = shifts_to_count(self._logits(), sigmoid(bias + weight * before).sum(axis=0))
        held = [thing for thing in RARE_THINGS if thing not in self._classes]  # or descriptions would drift
        text = torch.stack(list(self._backbone.embed([*self._classes, *held])))
        retriever.shift(text, torch.from_numpy(np.append(shifts, np.zeros(len(held)))))

    def _paired(self) -> np.ndarray:
        """[cases, row and class]. For any two classes: an image with the first and the second, and one without."""
        truth, cases = self._truth, []
        together = truth.T.astype(np.float32) @ truth
        for anchor, target in self._rng.permutation(
            np.argwhere((together > 0) & (together < together.diagonal()[:, None]))
        ):
            both = (np.flatnonzero(truth[:, anchor] & (truth[:, target] == there)) for there in (True, False))
            cases += [(self._rng.choice(rows), target) for rows in both]
        return np.array(cases, dtype=int).reshape(-1, 2)

    def _doubtful(self, logits: np.ndarray) -> np.ndarray:
        """[cases, row and class], in an order that favours no class and knows no label."""
        cases = np.argwhere((logits > _DOUBTFUL[0]) & (logits < _DOUBTFUL[1]))
        return cases[np.argsort(self._rng.random(len(cases)) * np.bincount(cases[:, 1])[cases[:, 1]])]

    def _weigh(
        self, name: str, opinion: Callable[[int, str], float], logits: np.ndarray, cases: Sequence[Any] | np.ndarray
    ) -> Blend | None:
        if len(cases) < 2 * MIN_CASES:
            if len(cases):
                say(f"The weight of {name} stays as it was: it needs {2 * MIN_CASES} cases, and has {len(cases)}.")
            return None
        said = []
        with progress(f"Weighing {name}", len(cases)) as bar:
            for row, column in cases:
                said.append(opinion(int(row), self._classes[column]))
                bar.update()
        rows, columns = np.asarray(cases)[~np.isnan(said)].T
        before, there, given = logits[rows, columns], self._truth[rows, columns], np.array(said)[~np.isnan(said)]
        if there.all() or not there.any():
            say(f"The weight of {name} stays as it was: it needs cases of both answers.")
            return None
        alone, blend = Blend(*logistic(before, there)), Blend(*logistic(np.column_stack([before, given]), there))
        losses = [log_loss(one.bias + one.before * before + one.reader * given, there) for one in (alone, blend)]
        used = blend.reader > 0 and losses[1] < _WORTH_IT * losses[0]
        self._steps.append(Step(name, len(there), losses[0], losses[1], used))
        return blend if used else Blend()


def _mean_reciprocal_rank(logits: np.ndarray, truth: np.ndarray) -> float:
    """Of a needle that is alone among the images without its class."""
    hits = np.take_along_axis(truth, np.argsort(-logits, axis=0), axis=0)[:, truth.any(axis=0)]
    ranks = 1 + (~hits).cumsum(axis=0)
    return float(((hits / ranks).sum(axis=0) / hits.sum(axis=0)).mean())
