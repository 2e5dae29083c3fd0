"""Packed and sketched indexes, with the thresholds lowered so that a few thousand images count as very many."""

import contextlib
import errno
import itertools
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from mirage import Index, MirageError
from mirage.backbones import packing
from mirage.backbones.backbone import Probe
from mirage.bench import synthetic
from mirage.index import compaction, shards
from mirage.index.embedding import Encoding
from mirage.index.update import update_index
from mirage.media.inputs import gather
from mirage.retrieval import scoring, shortlist
from mirage.retrieval.judging import Judges
from mirage.retrieval.search import best_rows, by_words
from tests.index.test_faults import before_each_write

WIDTH, SIZE = 320, 3000
THINGS = normalize(torch.randn(40, WIDTH, generator=torch.Generator().manual_seed(0)), dim=-1)


class Linear:
    """A backbone whose phrases are numbers of things, and whose logit is the best token's match."""

    fingerprint, packs_tokens, device = "linear", True, torch.device("cpu")

    def embed(self, phrases):
        return [THINGS[int(phrase)] for phrase in phrases]

    def score(self, tokens, embedded):
        return packing.dot(tokens, torch.stack(embedded)).amax(dim=1) * 20 - 10

    config = SimpleNamespace(rivals=0)

    def judge(self, phrase):
        return None

    def probes(self, embedded):
        return [Probe(direction, 0.0) for direction in embedded]


def build(folder):
    draw = torch.Generator().manual_seed(1)
    tokens = normalize(torch.rand(500, 4, len(THINGS), generator=draw) ** 12 @ THINGS, dim=-1)
    real = type("Real", (SimpleNamespace,), {"__len__": lambda _: 500})(tokens=tokens.__getitem__, paths=[])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shards, "MAX_ROWS", 700)
        patch.setattr(compaction, "MIN_SKETCHED", 1000)
        return Index.open(synthetic.write(folder, SIZE, real, Linear()))


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return build(tmp_path_factory.mktemp("large"))


def exact(index):
    """[things, images]. Sketches vary with the machine's eigenvectors, so tests judge by all things, never by one."""
    return torch.stack([index.tokens(row) @ THINGS.T for row in range(len(index))]).amax(dim=1).T * 20 - 10


def test_only_the_small_last_shard_has_no_sketch(index):
    assert sorted((len(block), block.basis) for block in index.store.blocks) == [(200, 0), *[(700, SIZE)] * 4]


def test_the_same_images_give_the_same_basis(index, tmp_path):
    first, second = (max(one.store.blocks, key=len).tensor("basis") for one in (index, build(tmp_path)))
    assert torch.equal(first, second)


@pytest.mark.parametrize("rows", [range(SIZE), range(SIZE - 1, 0, -2)])
def test_a_search_scores_few_and_finds_the_exact_best(index, monkeypatch, rows):
    monkeypatch.setattr(shortlist, "size_for", lambda *_: 150)
    monkeypatch.setattr(shortlist, "_FIRST_BATCH", 100)
    monkeypatch.setattr(shortlist, "_ALLOWED", 100)
    view, backbone, scored = index.subset(rows), Linear(), []
    backbone.score = lambda tokens, embedded: (scored.append(len(tokens)), Linear().score(tokens, embedded))[1]
    missed = 0
    for thing, truth in enumerate(exact(view)):
        best = best_rows(view, by_words(Judges(backbone), str(thing)), 10, backbone.device)
        found, scores = list(best), list(best.values())
        assert scores == sorted(scores, reverse=True) == pytest.approx(truth[found].sigmoid().tolist(), abs=1e-4)
        missed += len(set(truth.topk(10).indices.tolist()) - set(found))
    assert missed <= 4  # of 400
    assert sum(scored) <= 350 * len(THINGS)


@pytest.mark.parametrize(("noise", "scored"), [(0.1, 256), (3, 1556)])
def test_a_shortlist_grows_only_while_the_sketches_mislead(noise, scored):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=10_000)
    rows, found = shortlist.widening(logits + rng.normal(0, noise, len(logits)), logits.take, 10)
    assert len(rows) == scored
    np.testing.assert_array_equal(found, logits[rows])


def test_estimates_leave_the_best_exact(index, monkeypatch):
    monkeypatch.setattr(scoring, "MAX_IN_FULL", 1000)
    truth = exact(index)[5].numpy()
    logits, scored = scoring.Scores(Judges(Linear()), index).survey(["5"], thorough=True)
    assert scored.sum() == 1200
    np.testing.assert_allclose(logits[scored, 0], truth[scored], atol=1e-3)
    assert scored[np.argsort(-logits[:, 0])[:90]].all()
    assert np.corrcoef(logits[~scored, 0], truth[~scored])[0, 1] > 0.6


@pytest.mark.parametrize("least", [-4, 0])
def test_an_estimated_count_errs_only_as_a_fair_sample_does(index, monkeypatch, least):
    monkeypatch.setattr(scoring, "MAX_IN_FULL", 1000)
    truths, scores = exact(index).numpy(), scoring.Scores(Judges(Linear()), index)
    estimates = np.stack([scores.survey([str(thing)], thorough=True)[0][:, 0] for thing in range(len(THINGS))])
    errors = (estimates > least).sum(axis=1) / (truths > least).sum(axis=1) - 1
    spread = 0.033  # of a count of 1,000, when 500 stand for 2,300 of which one in seven is counted
    assert abs(errors.mean()) < 4 * spread / len(THINGS) ** 0.5
    assert errors.std() < 1.5 * spread


@pytest.mark.parametrize("name", ["sketch", "basis", "checks", "tokens"])
def test_every_part_of_a_shard_is_checked(index, tmp_path, name):
    folder = shutil.copytree(index.store.folder, tmp_path / "index")
    file = max((folder / "shards").iterdir(), key=lambda one: one.stat().st_size)
    content = bytearray(file.read_bytes())
    content[content.index(shards.map_tensors(file)[name].numpy().tobytes()[:64])] ^= 1
    file.write_bytes(content)
    with pytest.raises(MirageError, match=f"{file.name} is damaged"):
        list(Index.open(folder).chunks(256))


def test_a_migration_that_fails_or_is_killed_at_any_write_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "_GROUP", 32)  # the stored index's width
    monkeypatch.setattr(packing, "_rotation", lambda _: torch.eye(32))
    stored = Path(__file__).parent / "formats" / "v1"
    before = [Index.open(stored / "index").tokens(row).float() for row in range(3)]

    def migrate(home):
        return update_index(
            home / "index", gather(home / "photos"), Encoding(lambda jobs: iter(list(jobs)), "stand-in", True)
        )

    def assert_whole(home):
        index = Index.open(home / "index")
        torch.testing.assert_close([index.tokens(row).float() for row in range(len(index))], before, atol=0.5, rtol=0)
        assert (index.notes, len(index.skipped), len(index.filter(since="2024"))) == ([], 1, 1)

    for step in itertools.count():
        failed, killed, calls = (
            shutil.copytree(stored, tmp_path / f"failed{step}"),
            tmp_path / f"killed{step}",
            itertools.count(),
        )

        def fail(calls=calls, step=step, failed=failed, killed=killed):
            if next(calls) == step:
                shutil.copytree(failed, killed)
                raise OSError(errno.ENOSPC, "No space left on device")

        with before_each_write(fail), contextlib.suppress(MirageError):
            migrate(failed)
        if not killed.exists():
            break
        for home in (failed, killed):
            assert_whole(home)
            index, changes = migrate(home)
            assert (changes.encoded, [block.is_packed for block in index.store.blocks]) == (0, [True])
            assert_whole(home)
    assert step > 10
