"""The closed forms, against sums over every possible world."""

import itertools
import math
import random
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from mirage.answering.inference import counting, pooling
from mirage.answering.inference.beliefs import Beliefs
from mirage.answering.inference.needles import Needles, rate_prior
from mirage.answering.inference.scan import scan
from mirage.config.calibration import ScanSettings
from mirage.plans import All, Any, At, Compare, Count, First, HowMany, Last, Most, Shows, Some, Variable, Which
from mirage.plans import language as lang
from mirage.results.notes import Note
from tests.answering.inference.tables import BASE_RATE, EVEN, Table

SETTINGS = ScanSettings(background=0)
PET = Variable("pet", ["dog", "cat", "bird"])
DOG, CAT = Shows("dog"), Shows("cat")
SEEDS = pytest.mark.parametrize("seed", range(4))


def unsure(seed, images):
    rng = np.random.default_rng(seed)
    return Table({phrase: rng.normal(-2, 2, images) for phrase in PET.values})


def chance(logit):
    return 1 / (1 + np.exp(-logit))


def asked(logit):
    return SETTINGS.trust * (logit + EVEN - SETTINGS.context)


def worlds(chances):
    for world in itertools.product((False, True), repeat=len(chances)):
        yield world, math.prod(p if true else 1 - p for p, true in zip(chances, world, strict=True))


def is_true(node, shown, pet=None):
    match node:
        case lang.Shows((part,)):
            return (pet if part == PET else part) in shown
        case lang.Not(inner):
            return not is_true(inner, shown, pet)
        case lang.And(left, right):
            return is_true(left, shown, pet) and is_true(right, shown, pet)
        case lang.Or(left, right):
            return is_true(left, shown, pet) or is_true(right, shown, pet)
        case lang.Some(_, inner, but):
            return any(is_true(inner, shown, value) for value in PET.values if value != but)
    total = sum(is_true(node.count.condition, shown, value) for value in PET.values)
    return {"==": total == node.number, ">=": total >= node.number, "<": total < node.number}[node.sign]


def random_condition(rng, depth=3):
    if depth == 0:
        return Shows(rng.choice(PET.values))
    left, right = random_condition(rng, depth - 1), random_condition(rng, rng.randrange(depth))
    some = Some(PET, Shows(PET) & left, rng.choice([None, "cat"]))
    compared = Compare(HowMany(PET, Shows(PET) | left), rng.choice(["==", ">=", "<"]), rng.randrange(4))
    return rng.choice([~left, left & right, left | right, some, compared])


@pytest.mark.parametrize("alternatives", [[], [["dog", "cat"]]])
def test_the_chance_of_a_condition_in_one_image(alternatives):
    rng, table, vocabulary = random.Random(0), unsure(0, 2), SimpleNamespace(alternatives=lambda: alternatives)
    for _ in range(60):
        condition = random_condition(rng, rng.randrange(4))
        logits, _ = Beliefs(table, Count(condition), vocabulary, SETTINGS).logits_of(condition)
        for row in range(2):
            allowed = [
                (set(itertools.compress(PET.values, world)), weight)
                for world, weight in worlds([chance(table.table[pet][row]) for pet in PET.values])
                if not alternatives or world[0] != world[1]
            ]
            expected = sum(w for shown, w in allowed if is_true(condition, shown)) / sum(w for _, w in allowed)
            assert chance(logits[row]) == pytest.approx(expected, abs=1e-9)


def needle_worlds(ratios):
    """Each set of fitting images, with its prior chance times its likelihood."""
    rates, logs = rate_prior(len(ratios), SETTINGS.rarity)
    for world, _ in worlds(ratios):
        if count := sum(world):
            prior = np.exp(logs) @ (count / len(world) * rates ** (count - 1) * (1 - rates) ** (len(world) - count))
            yield world, prior * math.prod(itertools.compress(ratios, world))


@SEEDS
def test_presence_and_each_images_chance(seed):
    ratios = np.exp(np.random.default_rng(seed).normal(0, 2, 6))
    needles, every = Needles(np.log(ratios), SETTINGS), list(needle_worlds(ratios))
    total = sum(weight for _, weight in every)
    assert math.exp(needles.evidence) == pytest.approx(total)
    assert needles.probs() == pytest.approx(sum(np.array(world) * weight for world, weight in every) / total)
    assert needles.among(np.array([0, 1])) == pytest.approx(sum(w for world, w in every if any(world[:2])) / total)
    assert needles.first() == pytest.approx(sum(np.eye(6)[world.index(True)] * w for world, w in every) / total)


def test_judgements_that_say_nothing_leave_yes_and_no_even():
    table = Table({"dog": [-EVEN] * 7, "cat": [SETTINGS.context - EVEN] * 7})
    for plan in (Any(DOG), All(DOG), Any(CAT, DOG), All(CAT, DOG)):
        assert scan(plan, table, settings=SETTINGS).confidence == pytest.approx(0.5)


@SEEDS
@pytest.mark.parametrize("step", [First, Last])
def test_a_value_in_the_first_or_last_image(seed, step):
    table = unsure(seed, 5)
    table.table["cat"] -= 2  # so that a dog alone is the likeliest reply
    alone = yes = total = 0.0
    for world, weight in needle_worlds(np.exp(table.table["dog"] + EVEN)):
        row = (min if step is First else max)(np.flatnonzero(world))
        cat, bird = chance(table.table["cat"][row]), chance(table.table["bird"][row])
        alone += weight * (1 - cat) * (1 - bird)  # the image was picked for its dog
        yes, total = yes + weight * chance(asked(table.table["cat"][row])), total + weight
    outcome = scan(step(DOG, Which(PET, Shows(PET))), table, settings=SETTINGS, abstain=False)
    assert (outcome.value, outcome.confidence) == ("dog", pytest.approx(alone / total))
    outcome = scan(step(DOG, CAT), table, settings=SETTINGS, abstain=False)
    assert chance_of_yes(outcome) == pytest.approx(yes / total)


def chance_of_yes(outcome):
    return outcome.confidence if outcome.value else 1 - outcome.confidence


def story_likelihood(likelihoods, sure):
    """Follows the story of needles.py image by image. Kinds are 0: not picked, 1: no witness, 2: witness."""
    size, total = len(likelihoods), 0.0
    rates, logs = rate_prior(size, SETTINGS.rarity)
    for world in itertools.product(range(3), repeat=size):
        free = [(1 - rates, rates, 0)[kind] for kind in world]
        prior = np.zeros(len(rates))
        for one, two in itertools.product(range(size), repeat=2):
            if world[one] == sure:
                second = SETTINGS.lone if two == one else (1 - SETTINGS.lone) / (size - 1) * (world[two] == 1)
                prior += second / size * math.prod(p for row, p in enumerate(free) if row not in (one, two))
        total += np.exp(logs) @ prior * math.prod(row[kind] for row, kind in zip(likelihoods, world, strict=True))
    return total


@SEEDS
@pytest.mark.parametrize("step", [All, Any])
def test_all_and_any_within_picked_images(seed, step):
    table = unsure(seed, 4)
    dog, cat = np.exp(table.table["dog"] + EVEN), np.exp(asked(table.table["cat"]))  # against 1 for their absence
    usual = np.mean([*chance(table.table["cat"]), BASE_RATE])
    picked = [dog, dog * cat] if step is Any else [dog * cat, dog]
    likelihoods = np.stack([1 - usual + usual * cat, *picked], axis=1)
    some, none = story_likelihood(likelihoods, 2), story_likelihood(likelihoods, 1)
    outcome = scan(step(CAT, where=DOG), table, settings=SETTINGS, abstain=False)
    assert chance_of_yes(outcome) == pytest.approx((some if step is Any else none) / (some + none))


@pytest.mark.parametrize("size", [0, 1, 2, 7, 64, 333])
def test_counts_of_independent_events(size):
    chances = np.append(np.random.default_rng(size).random(size), [0, 1, 1])
    expected = stats.poisson_binom(chances).pmf(np.arange(size + 4))
    assert counting.poisson_binomial(chances) == pytest.approx(expected, abs=1e-12)


def test_the_bell_curve_stands_in_for_large_counts():
    chances = np.full(11_000, 0.01)  # as skewed as a variance of just over 100 can be
    exact = stats.binom(11_000, 0.01).cdf(np.arange(11_001))
    assert np.abs(counting.poisson_binomial(chances).cumsum() - exact).max() < 0.01


def test_remote_chances_are_pooled():
    chances = np.random.default_rng(0).beta(0.02, 0.02, 3000)
    exact = np.ones(1)
    for p in chances:
        exact = np.convolve(exact, [1 - p, p])
    assert np.abs(counting.poisson_binomial(chances) - exact).sum() < 1e-3


def count_worlds(logits):
    """The distribution of a count, at each rate in turn."""
    expected = np.zeros(len(logits) + 1)
    telling = 1 / (1 + len(logits) * BASE_RATE * (1 - BASE_RATE) / SETTINGS.telling_matches)
    for deviations in counting.SHIFTS:
        rate, counts = chance(-EVEN + deviations * SETTINGS.rate_spread), np.zeros_like(expected)
        for world, prior in worlds([rate] * len(logits)):
            counts[sum(world)] += prior * math.prod(itertools.compress(np.exp(logits + EVEN), world))
        strays = stats.norm.pdf(deviations) / stats.norm.pdf(counting.SHIFTS).sum()
        weight = SETTINGS.typical * (deviations == 0) + (1 - SETTINGS.typical) * strays
        expected += weight * counts.sum() ** telling * counts / counts.sum()
    return expected / expected.sum()


@SEEDS
def test_a_count_at_an_unknown_rate(seed):
    table = unsure(seed, 5)
    outcome = scan(Count(DOG), table, settings=SETTINGS, choices=list("012345"))
    some, given_some = chance_of_yes(scan(Any(DOG), table, settings=SETTINGS)), count_worlds(table.table["dog"])[1:]
    expected = np.append(1 - some, some * given_some / given_some.sum())
    assert (outcome.choice, outcome.confidence) == (str(expected.argmax()), pytest.approx(expected.max()))


@SEEDS
def test_the_chance_of_being_largest(seed):
    counts, expected = np.random.default_rng(seed).dirichlet(np.ones(4), 3), np.zeros(3)
    for totals in itertools.product(range(4), repeat=3):
        if totals.count(max(totals)) == 1:
            expected[np.argmax(totals)] += counts[range(3), totals].prod()
    assert counting.largest(counts) == pytest.approx(expected)


def test_a_plan_with_too_many_cases_is_approximate_and_says_so():
    things = Variable("thing", [f"thing {number}" for number in range(20)])
    table = Table({value: [30 if number < 2 else -30] for number, value in enumerate(things.values)})
    entangled = Some(things, Shows(things)) & Compare(HowMany(things, Shows(things)), "==", 2)
    outcome = scan(At(1, entangled), table)
    assert (outcome.value, outcome.notes) == (True, [Note.APPROXIMATE()])
    assert scan(Most(things, Shows(things)), table).notes == [Note.LEVEL(values=["thing 0", "thing 1"])]


@pytest.mark.parametrize("seed", range(3))
def test_pooling_very_many_images_changes_next_to_nothing(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    logits = np.append(rng.normal(-8, 2, 3000), rng.normal(2, 2, 40**seed))

    def results():
        needles, (counts, probs) = Needles(logits + 4, SETTINGS), counting.count_images(logits, -4.0, SETTINGS)
        return [needles.evidence / 100, *needles.probs(), *needles.first(), *probs, *counts.cumsum()]

    exact = results()
    monkeypatch.setattr(pooling, "_MANY", 100)
    assert results() != exact
    np.testing.assert_allclose(results(), exact, atol=0.01)
