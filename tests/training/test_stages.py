import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback
from transformers.models.llama.modeling_llama import LlamaMLP

from mirage.errors import InputError
from mirage.training.alignment import Alignment, WordAlignment
from mirage.training.cotraining import CoTraining, Noise
from mirage.training.grounding import Grounding
from mirage.training.int8 import round_layers
from mirage.training.retrieval import RetrieverWarmUp
from tests.training import toy

both = pytest.mark.parametrize("architecture", ["small", "paper"])
OURS = {"qformer", "projector", "retriever"}


def part(name):
    name = name.removeprefix("backbone.")
    if ".lora_" in name:
        return "lora"
    return ".".join(name.split(".")[:2]) if name.startswith(("llm.", "qformer.head.")) else name.split(".")[0]


def check_trains(expected, stage, data, start, **trainer):
    """Every weight of those parts changes, nothing else does, and the export is the model that was trained."""
    toy.fit(stage, data, max_steps=3, **trainer)
    stage.model.backbone.load_llm()
    before, after = toy.weights(toy.load(start)), toy.weights(stage.model)
    changed = {name for name in after if name not in before or not torch.equal(before[name], after[name])}
    assert {part(name) for name in changed} == expected
    parameters = {name.replace(".base_layer", "") for name, _ in stage.model.named_parameters()}
    unchanged = {name for name in parameters - changed if part(name) in expected}
    assert not {name for name in unchanged if not name.endswith("key.bias")}  # which softmax cancels
    assert all(tensor.any() for name, tensor in after.items() if "lora_B" in name)
    torch.testing.assert_close(toy.weights(toy.load(stage.export)), after, rtol=0, atol=0)


@both
@pytest.mark.parametrize(
    ("kind", "settings", "expected"),
    [
        (Alignment, {}, {"qformer", "projector"}),
        (RetrieverWarmUp, {}, {"retriever"}),
        (RetrieverWarmUp, {"train_qformer": True}, {"retriever", "qformer"}),
        (CoTraining, {}, OURS),
        (CoTraining, {"train_qformer": False, "train_retriever": False}, {"projector"}),
        (CoTraining, {"llama": "lora", "lora": toy.LORA, "train_retriever": False}, {"qformer", "projector", "lora"}),
        (CoTraining, {"llama": "full"}, {*OURS, "llm.llama"}),
    ],
)
def test_a_stage_changes_exactly_its_weights(world, tmp_path, architecture, kind, settings, expected):
    stage = kind(export=tmp_path, start=str(world / architecture), learning_rate=1e-2, **settings)
    data = toy.captions(world) if kind is Alignment else toy.conversations(world)
    check_trains(expected, stage, data, world / architecture)


def test_the_default_models_own_stages(world, tmp_path):
    usual = {"export": tmp_path, "start": str(world / "small"), "learning_rate": 1e-2}
    grounding = Grounding([world / "words.txt"], captions=[world / "words.txt"])
    stages = [
        ({"projector"}, WordAlignment(world / "words.txt", **usual)),
        ({"qformer", "retriever"}, RetrieverWarmUp(train_qformer=True, grounding=grounding, **usual)),
        ({*OURS, "lora"}, CoTraining(llama="lora", lora=toy.LORA, grounding=grounding, **usual)),
    ]
    for expected, stage in stages:
        data = toy.objects(world, views=3, questions=2, cache=tmp_path / "features")
        check_trains(expected, stage, data, world / "small", val_check_interval=2, precision="bf16-mixed")


@both
def test_it_learns_to_find_and_name_colours_in_new_pictures(world, planner_folder, tmp_path, architecture):
    pictures = [toy.picture(number) for number in range(300, 306)]

    def right(model):
        replies = [
            model.answer([one], toy.QUESTION, reader="compressed", abstain=False, max_new_tokens=6) for one in pictures
        ]
        found = [model.search(pictures, toy.phrase(colour), k=2) for colour in toy.COLOURS]
        return (
            sum(reply.text == toy.colour(number) for number, reply in enumerate(replies)),
            sum(match.position % 3 == number for number, matches in enumerate(found) for match in matches),
        )

    named, found = right(toy.load(world / architecture, planner_folder))
    assert named == 0
    assert found <= 4
    rates = {"learning_rate": 1e-2, "retrieval_learning_rate": 3e-3}
    stage = CoTraining(llama="full", noise=Noise(chance=0), export=tmp_path, start=str(world / architecture), **rates)
    data = toy.conversations(world, validate=True, batch_size=6, cache=tmp_path / "features")
    trainer = toy.fit(stage, data, max_epochs=20, check_val_every_n_epoch=20, gradient_clip_val=1)
    assert right(toy.load(tmp_path, planner_folder)) == (6, 6)
    assert trainer.callback_metrics["val/accuracy"] == trainer.callback_metrics["val/needle_recall"] == 1


@both
@pytest.mark.parametrize("compressor", ["max_pool", "average", "none"])
def test_every_compressor_trains_and_answers(world, planner_folder, tmp_path, architecture, compressor):
    stage = CoTraining(export=tmp_path, config=toy.config(world, architecture, compressor=compressor))
    losses = toy.fit(stage, toy.conversations(world), max_steps=1).callback_metrics
    assert losses["train/language"] > 0
    assert losses["train/relevance"] > 0
    answer = toy.load(tmp_path, planner_folder).answer(
        [toy.picture(0)], toy.QUESTION, reader="compressed", abstain=False, max_new_tokens=1
    )
    assert len(answer.evidence) == 1


@both
def test_qlora_trains_on_a_four_bit_llama(world, tmp_path, architecture):
    settings = {"llama": "lora", "lora": toy.LORA, "quantize": "4bit", "gradient_checkpointing": True}
    stage = CoTraining(export=tmp_path, start=str(world / architecture), **settings)
    toy.fit(stage, toy.conversations(world), max_steps=2)
    assert any(parameter.dtype == torch.uint8 for parameter in stage.model.backbone.llm.parameters())
    learned = [tensor.any() for name, tensor in toy.weights(toy.load(tmp_path)).items() if "lora_B" in name]
    assert learned == [True] * 14


@both
def test_gradient_checkpointing_runs_layers_twice_for_the_same_weights(world, tmp_path, architecture, monkeypatch):
    calls, forward, results = [], LlamaMLP.forward, []
    monkeypatch.setattr(LlamaMLP, "forward", lambda self, hidden: calls.append(again) or forward(self, hidden))
    for again in (False, True):
        stage = Alignment(gradient_checkpointing=again, export=tmp_path, start=str(world / architecture))
        toy.fit(stage, toy.captions(world), max_steps=2)
        results.append(toy.weights(stage.model))
    assert calls.count(True) == 2 * calls.count(False) == 8
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("settings", [{"llama": "full"}, {"llama": "lora", "lora": toy.Lora(rank=2)}])
def test_a_recipe_may_leave_the_lora_of_its_start_behind(world, tmp_path, settings):
    for start, export, given in (
        (world / "small", tmp_path / "first", {"llama": "lora", "lora": toy.LORA}),
        (tmp_path / "first", tmp_path / "second", settings),
    ):
        stage = CoTraining(export=export, start=str(start), **given)
        trainer = toy.fit(stage, toy.conversations(world), max_steps=2)
    trainer.save_checkpoint(tmp_path / "last.ckpt")
    for name in ("second", "last.ckpt"):
        loaded = toy.load(tmp_path / name)
        assert loaded.config.lora == settings.get("lora")
        torch.testing.assert_close(toy.weights(loaded), toy.weights(stage.model))


def test_llama_in_eight_bits_gives_nearly_the_same_gradients_and_is_not_exported(world, tmp_path):
    gradients = []

    def keep(_trainer, stage, _optimizer):
        gradients.append(torch.cat([one.grad.flatten() for one in stage.backbone.projector.parameters()]))

    for int8 in (False, True):
        stage = CoTraining(llama="lora", lora=toy.LORA, int8_llama=int8, export=tmp_path, start=str(world / "small"))
        toy.fit(stage, toy.conversations(world), max_steps=1, callbacks=LambdaCallback(on_before_optimizer_step=keep))
    assert 0 < (gradients[1] - gradients[0]).norm() < 0.03 * gradients[0].norm()
    assert not (tmp_path / "llm").exists()
    torch.testing.assert_close(toy.weights(toy.load(tmp_path)), toy.weights(stage.model))


def test_eight_bit_layers_compile_as_one_graph_without_private_kernels():
    graphs, layers, inputs = [], torch.nn.Sequential(torch.nn.Linear(64, 32)), torch.randn(3, 64)
    round_layers(layers)
    compiled = torch.compile(layers, fullgraph=True, backend=lambda graph, _: graphs.append(graph.code) or graph)
    torch.testing.assert_close(compiled(inputs), layers(inputs), atol=0.01, rtol=0)
    assert "mkldnn" not in graphs[0]


def test_what_would_fail_late_is_refused_at_the_start(world, tmp_path):
    def fit(export=tmp_path, trainer=(), start=world / "paper", **settings):
        stage = CoTraining(export=export, start=str(start), **settings)
        toy.fit(stage, toy.conversations(world), **{"max_steps": 1, **dict(trainer)})

    with pytest.raises(InputError, match="Give `export` a new folder"):
        fit(export=world / "llama")
    with pytest.raises(InputError, match="bf16-mixed"):
        fit(trainer={"precision": "bf16-true"})
    with pytest.raises(InputError, match="needs an end"):
        fit(trainer={"max_steps": -1, "max_epochs": -1})
    with pytest.raises(InputError, match="frozen and whole"):
        fit(llama="full", int8_llama=True)
