"""The steps to which the order of images is nothing: all, any, count, list, distinct, most and least."""

from __future__ import annotations

import numpy as np

from mirage.answering.inference import counting, logic
from mirage.answering.inference.beliefs import RAREST, UNSEEN, Beliefs
from mirage.answering.inference.finding import FAINTEST, UNSURE_BELOW, WORTH_CITING, Finding, Fits, best_rows, yes_or_no
from mirage.answering.inference.logits import SURE, logit, sigmoid, softmax
from mirage.answering.inference.needles import Needles, witness_evidence
from mirage.plans import language as lang
from mirage.results.notes import Note
from mirage.retrieval.ranking import top


def quantify(plan: lang.All | lang.Any, beliefs: Beliefs) -> Finding:
    """Both ask whether there is a witness: an example for Any, an exception for All."""
    condition, asks_any = plan.condition, isinstance(plan, lang.Any)
    if condition is None:  # is there any image?
        every = Finding(replies=yes_or_no(1), rows=np.arange(beliefs.size), probs=np.ones(beliefs.size))
        return every if plan.where is None else quantify(lang.Any(plan.where), beliefs)
    # "Are there no cats?" is weighed as "Are there any cats?" is, so that the two agree.
    seeks_a_thing = asks_any or isinstance(condition, lang.Not)
    witness = condition if asks_any else condition.condition if isinstance(condition, lang.Not) else ~condition
    if plan.where is None:
        logits, needles = beliefs.logits_of(witness)[0], beliefs.presence(witness)
        exists, probs = float(sigmoid(needles.evidence + beliefs.prior(witness, beliefs.size))), needles.probs()
        doubt = exists * (1 - exists) * probs + exists * softmax(logits) * (1 - probs)  # whether, and which to cite
        # Joined phrases have no calibrated rate to doubt them by, so any image that fits by its own scores is shown.
        rows = best_rows(probs, at_least=1 if isinstance(witness, lang.Shows) else max(1, int((logits > 0).sum())))
        if seeks_a_thing and exists > 0.5 and exists * needles.among(rows) <= 1 - exists:
            exists = 0.5  # faint matches may add up to a likely thing, but a Yes must show it
        if seeks_a_thing and exists > 0.5:
            exists = beliefs.claimed(exists, witness, logits)
        unsure = 1 - exists < UNSURE_BELOW
        if exists <= 0.5 and (asks_any or (seeks_a_thing and unsure)):  # no image to show, except the best candidate
            rows = rows[: int(unsure)]
        elif exists <= 0.5:  # All's Yes rests on every image
            rows, logits = np.argsort(logits, kind="stable"), -logits
        finding = Finding(rows=rows, probs=sigmoid(logits), doubts=[(lang.phrases(witness), doubt)])
    else:
        exists, finding = _quantify_within(plan.where, witness, beliefs)
    finding.replies = yes_or_no(exists) if asks_any else {True: 1 - exists, False: exists}  # a tie shows no witness
    return finding


def _quantify_within(where: lang.Condition, witness: lang.Condition, beliefs: Beliefs) -> tuple[float, Finding]:
    def kinds(seen: logic.Probs) -> list[np.ndarray]:
        picked, settles = logic.holds(where, seen, {}), logic.holds(witness, seen, {})
        return [picked * (1 - settles), picked * settles]

    both = beliefs.expect(kinds, lang.phrases(where & witness)) + np.exp(-2 * SURE)  # [images + 1, 2]
    both /= both.sum(axis=1, keepdims=True)  # given that the image is picked
    logits, base = beliefs.logits_of(where)
    ratios = np.exp(logits - base)
    # An image that is not picked has the thing asked about only as often as the collection does. So that thing,
    # where it is rare, also hints that an image is picked.
    witnessed, prior = beliefs.logits_of(witness)
    usual = beliefs.usual_rate(witness)
    unpicked = usual * sigmoid(witnessed) / sigmoid(prior) + (1 - usual) * sigmoid(-witnessed) / sigmoid(-prior)
    plain, settling = ratios / unpicked * (both[:UNSEEN] / both[UNSEEN].clip(RAREST)).T
    alone = beliefs.shortlist is not None
    evidence = witness_evidence(plain, settling, beliefs.settings, alone=alone)
    if alone:
        exists = float(sigmoid(evidence + beliefs.prior(witness, 1)))
        meant = exists * settling / settling.sum() + (1 - exists) * plain / plain.sum()
        deciding = settling / settling.sum() if exists > 0.5 else plain / plain.sum()
        settles = both[:UNSEEN, 1]
        doubts = [
            (lang.phrases(witness), meant * 4 * settles * (1 - settles)),
            (lang.phrases(where), meant * (1 - meant)),
        ]
        rows = best_rows(deciding, at_least=1, above=WORTH_CITING)
        return exists, Finding(rows=rows, probs=sigmoid(logits), doubts=doubts)

    needles = beliefs.presence(where)
    picked, settles = needles.probs(), both[:UNSEEN, 1]
    exists = float(sigmoid(evidence + beliefs.prior(witness, float(picked.sum()))))
    rows = best_rows(picked * settles if exists > 0.5 else picked, at_least=1)
    doubt = 4 * exists * (1 - exists) * picked * settles
    doubts = [(lang.phrases(where), doubt * (1 - picked)), (lang.phrases(witness), doubt * (1 - settles))]
    finding = Finding(rows=rows, probs=sigmoid(logits), doubts=doubts)
    take_for_granted(finding, where, needles, beliefs.settings.granted)
    return exists, finding


def take_for_granted(finding: Finding, where: lang.Condition, needles: Needles, prior: float) -> None:
    there = _note_if_missing(finding, where, needles, prior)
    finding.doubts.append((lang.phrases(where), there * (1 - there) * needles.probs()))


def _note_if_missing(finding: Finding, where: lang.Condition, needles: Needles, prior: float) -> float:
    """Returns the probability that it is there."""
    there = float(sigmoid(needles.evidence + logit(prior)))
    finding.missing = where if there <= 0.5 else None
    return there


def count(plan: lang.Count | lang.List, beliefs: Beliefs, exists: float) -> Finding:
    """The images that fit are as many as are expected to, and the likeliest. ``exists`` is the probability of any."""
    logits, counts, probs = _counted(plan.where, beliefs)
    some = counts[1:] if counts[1:].any() else np.eye(1, len(counts) - 1)[0]
    counts, own = np.append(1 - exists, exists * some / some.sum()), sigmoid(logits)
    fits = np.minimum(probs, own)  # a thing that is common here lifts no image that lacks it
    least, most = (max(1, int((fits > line).sum())) for line in (0.5, FAINTEST))
    number = int(np.clip(counting.estimate(counts), least, most)) if exists > 0.5 else 0
    rows = top(logits, max(number, int(1 - exists < UNSURE_BELOW)))  # an unsure 0 shows its doubt
    # A few looks can settle a count that hangs on a few images. Beyond that they only cost time.
    doubts = [(lang.phrases(plan.where), _of(probs))] if (probs * (1 - probs)).sum() <= 1 else []
    finding = Finding(counts=counts, number=number, rows=rows, probs=own, doubts=doubts)
    if isinstance(plan, lang.List):
        _as_a_list(finding, plan.where, beliefs, fits.clip(max=1 if number else exists))
    return finding


def _as_a_list(finding: Finding, where: lang.Condition | None, beliefs: Beliefs, fits: np.ndarray) -> None:
    number, listed = finding.number or 0, np.zeros(beliefs.size, bool)
    listed[finding.rows[:number]] = True
    if number and beliefs.videos:  # each is listed once, but any of its frames may fit
        frames = np.concatenate(beliefs.videos)
        fits[frames] = sigmoid(beliefs.logits_of(where)[0][frames])
        listed[frames] |= fits[frames] > 0.5
    finding.fits, finding.counts, finding.replies, finding.is_choice = Fits(fits, listed), None, {number: 1.0}, False
    if not number and where is not None:
        granted = _without_absences(where)
        _note_if_missing(finding, granted, beliefs.presence(granted), beliefs.settings.granted)
        finding.rows, finding.failure = top(finding.probs, 1), Note.NO_SURE_MATCH()


def _without_absences(where: lang.Condition) -> lang.Condition:
    """Of "buses with no people", only the buses are taken for granted. The closest of them is worth showing."""
    match where:
        case lang.And(lang.Not(), present) | lang.And(present, lang.Not()) if not isinstance(present, lang.Not):
            return _without_absences(present)
    return where


def distinct(plan: lang.Distinct | lang.Never | lang.CountNever, beliefs: Beliefs) -> Finding:
    seen, doubts, cited = {}, [], np.zeros(beliefs.size)
    for value in plan.values:
        bound = {plan.over.name: value}
        logits, needles = beliefs.logits_of(plan.condition, bound)[0], beliefs.presence(plan.condition, bound)
        seen[value] = prob = float(sigmoid(needles.evidence))
        doubts.append((lang.phrases(plan.condition, bound), prob * (1 - prob) * needles.probs()))
        if prob > 0.5:  # one image for each value that is seen
            cited[logits.argmax()] = max(cited[logits.argmax()], float(sigmoid(logits.max())))
    likely = [value for value, prob in seen.items() if prob > 0.5]
    notes = [Note.LIKELY_SEEN(values=likely)] if likely else []
    finding = Finding(rows=best_rows(cited, above=0), probs=cited, doubts=doubts, notes=notes)
    probs = np.array(list(seen.values()))
    if isinstance(plan, lang.Never):
        unseen = named(plan.over, [value for value in seen if value not in likely])
        finding.replies = {unseen: float(np.maximum(probs, 1 - probs).prod())}
    else:
        finding.counts = counting.poisson_binomial(probs if isinstance(plan, lang.Distinct) else 1 - probs)
    return finding


def named(variable: lang.Variable, values: list[str]) -> str | tuple[str, ...]:
    """The reply that names these values."""
    return tuple(values) if len(values) > 1 else values[0] if values else variable.none


def extreme(plan: lang.Most | lang.Least, beliefs: Beliefs) -> Finding:
    """The values' totals are taken as independent, which they are unless their conditions share a phrase."""
    bounds = [{plan.over.name: value} for value in plan.values]
    scored = [beliefs.logits_of(plan.condition, bound) for bound in bounds]
    counts, probs = zip(
        *(
            counting.count_images(*each, beliefs.settings, beliefs.spread(plan.condition, bound))
            for each, bound in zip(scored, bounds, strict=True)
        ),
        strict=True,
    )
    wins = counting.largest(np.stack(counts)[:, :: 1 if isinstance(plan, lang.Most) else -1])
    totals = np.array([counting.quantile(each, 0.5) for each in counts])
    leaders = np.flatnonzero(totals == (totals.max() if isinstance(plan, lang.Most) else totals.min()))
    replies = dict(zip(plan.values, wins.tolist(), strict=True))
    for leader in leaders:  # so that a certain tie still favours those who are in it
        replies[plan.values[leader]] += max(0.0, 1 - wins.sum()) / len(leaders)
    best = int(np.argmax(list(replies.values())))
    nowhere = isinstance(plan, lang.Most) and not totals.any()
    doubt = 4 * wins.max() * (1 - wins.max())
    return Finding(
        replies=replies,
        rows=top(scored[best][0], totals[best]),
        probs=sigmoid(scored[best][0]),
        missing=lang.Some(plan.over, plan.condition, plan.but) if nowhere else None,
        doubts=[(lang.phrases(plan.condition, bounds[v]), doubt * _of(probs[v])) for v in np.argsort(-wins)[:2]],
        notes=[Note.LEVEL(values=[plan.values[v] for v in leaders])] if len(leaders) > 1 else [],
    )


def _counted(where: lang.Condition | None, beliefs: Beliefs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each image's logit, the distribution of how many fit, and each one's probability in the light of the others."""
    logits, base = beliefs.logits_of(where)
    if where is not None and len(lang.phrases(where)) > 1:
        # Things that go together are seen together more often than their base rates say, in any collection.
        # Taking that for a trait of this one would double the count.
        base = float(logit(np.clip(sigmoid(np.append(logits, base)).mean(), RAREST, 1 - RAREST)))
    return counting.count_files(logits, base, beliefs.settings, beliefs.videos, beliefs.spread(where))


def _of(probs: np.ndarray) -> np.ndarray:
    """Each image's part in the doubt about a count. Among many doubtful images, no single one is worth a look."""
    variances = probs * (1 - probs)
    return variances / max(1.0, variances.sum())
