import json
import math
from collections import Counter

import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback

from mirage.backbones.paper.backbone import PaperBackbone
from mirage.errors import InputError
from mirage.losses import language, relevance
from mirage.losses.batch import UNKNOWN
from mirage.losses.script import conversation
from mirage.training.cotraining import CoTraining, Noise
from mirage.training.data.conversations import ConversationData
from mirage.training.retrieval import RetrieverWarmUp
from tests.backbones.paper.conftest import expected, golden  # noqa: F401
from tests.training import toy

TURNS = [("Is there a dog?", "No"), ("What is the red cat doing?", "Yes, a dog"), ("Is it red?", "Yes")]


def test_both_losses_are_the_authors(golden, expected, tmp_path, monkeypatch):  # noqa: F811
    batch = expected["train_batch"]
    (tmp_path / "data.json").write_text(json.dumps(batch["records"]))

    def padded_as_theirs(self, texts):
        """The one difference: they pad the retriever's text without a mask, so a score depends on its batch."""
        reader = self.load_llm()
        ids = reader.prompt.start + reader.prompt.words(*texts)
        theirs = next((row for row in batch["retriever_ids"] if row[: len(ids)] == ids), ids)
        return [self.retriever.query(reader.embed([theirs])[0], 32)]

    monkeypatch.setattr(PaperBackbone, "embed", padded_as_theirs)
    stage = CoTraining(export=tmp_path / "model", start=str(golden / "checkpoint"))
    no_dropout = LambdaCallback(on_train_start=lambda *_: stage.model.eval())
    data = ConversationData(tmp_path / "data.json", golden, batch_size=2)
    losses = toy.fit(stage, data, max_steps=1, callbacks=[no_dropout]).callback_metrics
    assert losses["train/language"].item() == pytest.approx(batch["lm_loss"], abs=1e-4)
    assert losses["train/relevance"].item() == pytest.approx(batch["retriever_loss"], abs=1e-4)


@pytest.fixture(scope="module", params=["small", "paper"])
def reader(world, request):
    return toy.load(world / request.param).backbone.llm


def images(count):
    return torch.randn(count, 5, 32, generator=torch.Generator().manual_seed(0)).unbind()


def test_questions_cost_the_same_packed_or_batched_as_when_asked_alone(reader):
    prompt, asked = reader.prompt, [(images(2), TURNS), (images(1), TURNS[:2]), ((), TURNS[1:])]
    alone = 0
    for shown, turns in asked:
        for question, answer in turns:  # by the code that answers, which shares nothing with the loss
            pieces = prompt.turn([prompt.image(image) for image in shown], question)
            alone -= reader.log_likelihoods(pieces, [prompt.reply(answer) + prompt.end_of_reply]).item()
    packed = [conversation(prompt, shown, turns, packed=True) for shown, turns in asked]
    batched = [conversation(prompt, shown, [turn]) for shown, turns in asked for turn in turns]
    for scripts in (packed, batched):
        assert language.score(reader, scripts).loss.item() == pytest.approx(alone, rel=1e-5)


def test_a_reply_that_is_cut_off_is_neither_scored_nor_right(reader):
    script = conversation(reader.prompt, images(1), TURNS[:2])
    first = script.replies[0]
    scored = language.score(reader, [script], max_tokens=first[-1].position + 2)
    assert scored.tokens == len(first)
    assert scored.exact() == [False, False]
    with pytest.raises(InputError, match="Raise max_tokens"):
        language.score(reader, [script], max_tokens=first[0].position + 1)


def test_what_packed_questions_begin_with_is_read_once(reader):
    def size(*questions):
        return len(conversation(reader.prompt, images(1), [(one, "No") for one in questions], packed=True).ids)

    long = "Is there a dog?"
    assert size(long, long) == size(long) < size(long, "Is there a cat?") < size(long, "What is there a cat?")


def test_distractors_reach_llama_only_late_and_images_are_shuffled(world, tmp_path, monkeypatch):
    seen, real = [], CoTraining._shown

    def watched(self, sample, seed):
        rows = real(self, sample, seed)
        seen.append((self.global_step, [sample.relevant[sample.pictures.index(row)] for row in rows]))
        return rows

    monkeypatch.setattr(CoTraining, "_shown", watched)
    stage = CoTraining(noise=Noise(start=0.6), export=tmp_path, start=str(world / "small"))
    toy.fit(stage, toy.conversations(world, batch_size=12), max_steps=5)
    assert [shown for step, shown in seen if step < 3] == [[True]] * 36
    late = [shown for step, shown in seen if step >= 3]
    assert {Counter(shown)[True] for shown in late} == {1}
    assert {len(shown) for shown in late} == {1, 2, 3}
    assert len({shown.index(True) for shown in late}) > 1


def test_the_rate_rises_and_then_falls_along_a_cosine(world, tmp_path):
    rates = []
    watch = LambdaCallback(
        on_before_optimizer_step=lambda _, __, optimizer: rates.append(optimizer.param_groups[0]["lr"])
    )
    stage = RetrieverWarmUp(export=tmp_path, start=str(world / "small"), learning_rate=1.0, warm_up=0.4)
    toy.fit(stage, toy.conversations(world), max_steps=5, callbacks=[watch])
    assert rates == pytest.approx([0.5, 1, 1, 0.75, 0.25])


@pytest.mark.parametrize(("architecture", "best"), [("small", math.log(1 / 3)), ("paper", math.log(5 / 3))])
def test_weighted_positives_raise_the_best_logit_unless_it_is_shifted(world, architecture, best):
    logit = torch.tensor(best, requires_grad=True)
    pairs = [(logit.expand(5), torch.tensor([1, 0, 0, 0, UNKNOWN]))]
    relevance.loss(toy.load(world / architecture).backbone, pairs, 5.0)[0].backward()
    assert logit.grad.item() == pytest.approx(0, abs=1e-6)


def test_needle_recall_takes_as_many_images_as_there_are_needles():
    logits = torch.tensor([[9.0, 1], [3, 9], [2, 2], [1, 3]])
    labels = torch.tensor([[UNKNOWN, 1], [1, 1], [0, 0], [0, 0]])
    assert relevance.needle_recall([relevance.Search([], logits, labels)]) == (2, 3)
