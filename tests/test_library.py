"""The model as a researcher uses it: tokens, scores, a loss, plain PyTorch, lists and threads."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.nn import functional

from mirage import MirageConfig, MirageError, MirageModel
from mirage.index.cache import cached_indexes
from mirage.index.view import Index
from mirage.runtime import hub
from tests import tiny

QUESTION = "What color is the cat?"
MIXED = [QUESTION, "Is there a dog?", "How many photos show a dog?", "In the photo with the truck, is there a dog?"]
A, B, C = map(tiny.picture, range(3))


def test_encode_and_score_give_what_search_does(model, photos):
    tokens = model.encode(photos)
    logits = model.score(tokens, ["dog", "cat"])
    assert (tokens.shape, logits.shape) == ((6, 32, tiny.WIDTH), (6, 2))
    found = sorted(model.search(photos, "cat"), key=lambda match: match.position)
    assert logits[:, 1].sigmoid().tolist() == pytest.approx([match.score for match in found], abs=2e-3)
    logits.sum().backward()
    assert model.backbone.qformer.query_offsets.grad.any()
    assert model.backbone.retriever.scale.grad.any()


def test_the_loss_is_language_plus_relevance(model):
    out = model([[A, B], [C]], [QUESTION, "Why?"], ["Red", "No reason"], [[0, 1], [1]], find=["cat", "dog"])
    tokens, llm = model.encode([A, B, C]), model.backbone.llm
    losses = []
    for row, (image, question, answer) in enumerate([(1, QUESTION, "Red"), (2, "Why?", "No reason")]):
        target = llm.prompt.reply(answer) + llm.prompt.end_of_reply
        shown = llm.prompt.turn([llm.prompt.image(model.backbone.project(tokens)[image])], question)
        logits = llm.llama(inputs_embeds=llm.embed([*shown, target])).logits[0, -len(target) - 1 : -1]
        torch.testing.assert_close(out.logits[row, : len(target)], logits, atol=1e-4, rtol=1e-4)
        losses.append(functional.cross_entropy(logits, torch.tensor(target), reduction="none"))
    relevance = model.score(tokens, ["cat", "dog"])[[0, 1, 2], [0, 0, 1]]
    torch.testing.assert_close(out.relevance.flatten(), torch.cat([relevance, torch.tensor([-torch.inf])]))
    odds = 5 * relevance.exp()  # positives weigh 5, and the scores stay calibrated
    retrieval = torch.stack([odds[0].log1p(), *(5 * (1 / odds[1:]).log1p())]).mean()
    torch.testing.assert_close(out.loss, torch.cat(losses).mean() + retrieval)


def test_each_loss_needs_only_its_own_labels(model):
    both, alone = model([[A]], [QUESTION], ["Red"], [[1]]), model([[A]], [QUESTION], relevant=torch.ones(1, 1))
    torch.testing.assert_close(both.loss, alone.loss + model([[A]], [QUESTION], ["Red"]).loss)
    torch.testing.assert_close(alone.relevance, model.score(model.encode(A), ["cat"]))
    assert (alone.logits, model([[A]], [QUESTION]).loss) == (None, None)


@pytest.mark.parametrize("everything", [False, True])
def test_plain_pytorch_fine_tunes_it_and_the_result_is_answered_and_saved(tiny_folder, photos, tmp_path, everything):
    model = MirageModel.from_pretrained(tiny_folder, device="cpu")
    with torch.inference_mode():  # so that every copy made for speed exists already
        model.answer(photos, QUESTION, abstain=False, max_new_tokens=2)
    if everything:
        model.requires_grad_(True)
    optimizer = torch.optim.AdamW([one for one in model.parameters() if one.requires_grad], lr=3e-3)
    model.train()
    for _ in range(30):
        out = model([[A, B]] * 2, [QUESTION] * 2, ["Yes"] * 2, [[0, 1]] * 2)
        optimizer.zero_grad()
        out.loss.backward()
        optimizer.step()

    def asked(one):
        return one.answer([A, B], QUESTION, reader="compressed", max_new_tokens=2)

    answer = asked(model)
    assert ([match.position for match in answer.evidence], asked(model), model.training) == ([1], answer, True)
    assert "not calibrated" in answer.notes[0]
    model.save_pretrained(tmp_path / "tuned")
    again = MirageModel.from_pretrained(tmp_path / "tuned", device="cpu")
    assert asked(again) == answer
    torch.testing.assert_close(*(one.eval()([[B]], [QUESTION], ["Yes"]).logits for one in (again, model)))
    model.search(photos, "cat")
    assert len(cached_indexes()) == 2  # the untuned model's is spared


def test_a_state_dict_is_whole_whether_or_not_llama_has_been_used(tiny_folder, model):
    fresh, other = (MirageModel.from_pretrained(tiny_folder, device="cpu") for _ in range(2))
    assert fresh.state_dict().keys() == model.state_dict().keys()
    tiny.shaken(model.backbone.llm, 1)
    other.load_state_dict(model.state_dict())
    torch.testing.assert_close(*(one([[A]], [QUESTION], ["Red"]).loss for one in (other, model)))


def test_a_list_of_questions_gets_the_same_answers_for_one_pass(model, loaded, photos, encoded, monkeypatch):
    monkeypatch.setattr("mirage.answering.rendering.boxes_of", lambda *_, **__: {})  # which reads the cited rows again
    expected = [copy.deepcopy(loaded).answer(photos, one, max_new_tokens=3, cache=False) for one in MIXED]
    passes, chunks = [], Index.chunks
    monkeypatch.setattr(Index, "chunks", lambda self, size: passes.append(self) or chunks(self, size))
    encoded.clear()
    assert model.answer(iter(sorted(photos.iterdir())), MIXED, max_new_tokens=3) == expected
    assert (len(encoded), len(passes)) == (6, 1)
    assert model.answer(photos, []) == []


def test_one_bad_question_in_a_list_is_refused_before_encoding(model, photos, encoded):
    with pytest.raises(MirageError, match="empty"):
        model.answer(photos, [QUESTION, " "])
    assert not encoded


def test_threads_get_the_answers_that_calls_in_turn_do(tiny_folder, model, photos):
    expected = [model.answer(photos, one, max_new_tokens=3, cache=False) for one in MIXED] * 4
    cold = MirageModel.from_pretrained(tiny_folder, device="cpu")
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda one: cold.answer(photos, one, max_new_tokens=3), MIXED * 4)) == expected


def test_a_config_puts_a_new_model_together(tiny_folder, tmp_path):
    tiny.save_encoder(tmp_path / "clip", "clip")
    tiny.save_llama(tmp_path / "llama")
    model = MirageModel(MirageConfig(tmp_path / "clip", tmp_path / "llama", compressor="max_pool"), device="cpu")
    assert model.encode(A).shape == (1, 16, 24)
    model([[A]], [QUESTION], ["Red"], [[1]], find=["cat"]).loss.backward()
    assert model.backbone.projector.mlp[0].weight.grad.any()


def test_a_revision_reaches_the_hub(tiny_folder, monkeypatch):
    asked = []
    monkeypatch.setattr(
        hub.huggingface_hub, "snapshot_download", lambda name, revision, **_: asked.append(revision) or tiny_folder
    )
    assert MirageModel.from_pretrained("owner/model", revision="v2").backbone.name == "owner/model@v2"
    assert asked == ["v2"]
    with pytest.raises(MirageError, match="on this machine"):
        MirageModel.from_pretrained(tiny_folder, revision="v2")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.score(torch.zeros(32, tiny.WIDTH), ["a"]), r"\[images, 32, 32\].*not \[32, 32\]"),
        (lambda model: model.score(torch.zeros(1, 32, 7), ["a"]), r"not \[1, 32, 7\]"),
        (lambda model: model.score([A], ["a"]), "not a list"),
        (lambda model: model.score(model.encode(A), "dog"), "must be a list"),
        (lambda model: model.encode([]), "no images"),
        (lambda model: model.encode([A, "gone.png"]), r"gone\.png cannot be read"),
        (lambda model: model.encode(torch.zeros(5, 8, 8)), r"shape \(5, 8, 8\)"),
        (lambda model: model.encode(torch.zeros(2, 2, 3, 8, 8)), r"shape \(2, 2, 3, 8, 8\)"),
        (lambda model: model.encode(torch.linspace(-1, 1, 192).view(3, 8, 8)), "from -1 to 1.*normalised"),
        (lambda model: model.encode(np.full((8, 8), np.nan)), "nan"),
        (lambda model: model.encode(torch.zeros(3, 8, 8, dtype=torch.long)), "int64"),
        (lambda model: model([A, B], [QUESTION], ["Red"]), "images must be.*1 in all, but it has 2"),
        (lambda model: model([[A, B]], QUESTION), "questions must be a list"),
        (lambda model: model([[A, B]], [QUESTION], "Red"), "answers must be.*is a str"),
        (lambda model: model([[A, B]], [QUESTION], relevant=[[1]]), r"relevant\[0\].*2 in all, but it has 1"),
        (lambda model: model([[A, B]], [QUESTION], relevant=[[1, 2]]), "a 0 or a 1"),
        (lambda model: MirageModel("mirage-small"), "from_pretrained"),
    ],
)
def test_a_wrong_shape_is_named(model, call, message):
    with pytest.raises(MirageError, match=message):
        call(model)
