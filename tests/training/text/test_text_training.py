import json
from pathlib import Path
from statistics import fmean

import jsonargparse
import lightning
import peft
import pytest
import torch
import transformers
import yaml
from tokenizers import Tokenizer, models, pre_tokenizers

import mmred_env
from mirage.errors import InputError
from mirage.training.cli import build
from mirage.training.text.adapter import AdapterSettings
from mirage.training.text.data import MMReDText, Questions, messages
from mirage.training.text.grpo import train_grpo
from mirage.training.text.sft import TextSFT
from mmred_env.prompts import reply_for
from tests import tiny

RECIPES = Path(__file__).parents[3] / "train" / "mmred"
QUESTIONS = Questions(lengths=[9, 10], per_task=2, tasks=["first_app"])
QUIET = {"accelerator": "cpu", "logger": False, "enable_progress_bar": False, "enable_model_summary": False}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def save_model(folder, kind, words=('{"answer":', *(f'"{room}"}}' for room in mmred_env.ROOMS))):
    """A model of a few whole words, so that prompts are short and a reply can be found by chance."""
    backend = Tokenizer(models.WordLevel({word: i for i, word in enumerate(["?", "<pad>", "<end>", *words])}, "?"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="<pad>", eos_token="<end>")
    tokenizer.chat_template = "{{ messages[-1].content[-90:] }}"
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    settings = tiny.llama_settings() | {"vocab_size": len(tokenizer), "initializer_range": 0.2, "num_hidden_layers": 1}
    settings["pad_token_id"] = 1
    config = transformers.AutoConfig.for_model(kind, **settings, state_size=4, tie_word_embeddings=False)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return str(folder)


def fit(name, out, epochs, resume=None):
    lightning.seed_everything(0, verbose=False)
    module = TextSFT(name, str(out), AdapterSettings(rank=8, alpha=8, dropout=0), learning_rate=0.03, warmup_steps=2)
    trainer = lightning.Trainer(max_epochs=epochs, accumulate_grad_batches=2, enable_checkpointing=False, **QUIET)
    trainer.fit(module, MMReDText(QUESTIONS, batch_size=2), ckpt_path=resume)
    return module, trainer


def reference_loss(model, tokenizer, samples):
    """By transformers' own masking and shifting, one unpadded question at a time."""
    losses = []
    for sample in samples:
        prompt = tokenizer.apply_chat_template(messages(sample), add_generation_prompt=True)["input_ids"]
        reply = tokenizer.encode(f"{reply_for(sample.answer)} <end>")
        labels = torch.tensor([[-100] * len(prompt) + reply])
        losses.append(model(input_ids=torch.tensor([prompt + reply]), labels=labels).loss.item())
    return fmean(losses)


@pytest.mark.parametrize("kind", ["llama", "falcon_mamba"])
def test_sft_lowers_the_loss_of_the_adapter_it_writes(tmp_path, kind):
    name, samples = save_model(tmp_path / "base", kind), QUESTIONS.load()
    module, _ = fit(name, tmp_path / "out", epochs=15)
    base = transformers.AutoModelForCausalLM.from_pretrained(name)
    before = reference_loss(base, module.tokenizer, samples)
    tuned = peft.PeftModel.from_pretrained(base, tmp_path / "out")
    assert reference_loss(tuned, module.tokenizer, samples) < before / 2
    ragged = mmred_env.published_test_set([1], ["first_app", "char_on_char_first_app", "room_empty"])[::50]
    assert module.loss(ragged).item() == pytest.approx(reference_loss(tuned, module.tokenizer, ragged), abs=1e-4)
    assert json.loads((tmp_path / "out" / "training.json").read_text()) == {"steps": 15, "questions_seen": 60}
    with pytest.raises(InputError, match="already holds an adapter"):
        fit(name, tmp_path / "out", epochs=1)


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path):
    name, samples = save_model(tmp_path / "base", "llama"), QUESTIONS.load()
    whole, _ = fit(name, tmp_path / "whole", epochs=4)
    fit(name, tmp_path / "half", epochs=2)[1].save_checkpoint(tmp_path / "half.ckpt")
    resumed, _ = fit(name, tmp_path / "resumed", epochs=4, resume=tmp_path / "half.ckpt")
    assert resumed.loss(samples).item() == pytest.approx(whole.loss(samples).item(), abs=1e-4)


def test_batches_have_one_length_and_validation_is_held_out():
    data = MMReDText(Questions(lengths=[9, 10], per_task=12, tasks=["first_app"]), batch_size=3, validation=0.25)
    data.setup("fit")
    train, held_out = list(data.train_dataloader()), list(data.val_dataloader())
    assert (len(train), len(held_out)) == (6, 2)
    assert all(len({sample.seq_len for sample in batch}) == 1 for batch in train)
    assert len({sample.qid for batch in train + held_out for sample in batch}) == 24


@pytest.mark.parametrize("reasoning", [True, False])
def test_grpo_raises_the_reward_and_reports_to_no_one(tmp_path, monkeypatch, reasoning):
    reports = []
    monkeypatch.delenv("CI", raising=False)  # where TRL would send none
    monkeypatch.setattr("huggingface_hub.utils._telemetry._start_telemetry_thread", lambda: reports.append(1))
    sample = mmred_env.published_test_set([1], ["rooms_visited"])[0]  # one step, so the answer is 1
    layout = "So.</think><answer>{}</answer>" if reasoning else "{}"
    replies = [layout.format(f'{{"answer":{number}}}') for number in (1, 2)]
    mmred_env.save([sample], tmp_path / "set.jsonl")
    trainer = yaml.safe_load((RECIPES / "grpo.yaml").read_text())["trainer"]
    trainer |= {
        "max_steps": 12,
        "learning_rate": 0.02,
        "warmup_steps": 1,
        "max_completion_length": 1,
        "logging_steps": 1,
        "save_strategy": False,  # as the command line reads "no"
    }
    trainer |= {"per_device_train_batch_size": 12, "gradient_accumulation_steps": 1, "bf16": False, "use_cpu": True}
    name = save_model(tmp_path / "base", "llama", [*replies, "Well", "Perhaps"])
    questions = Questions(lengths=[1], path=str(tmp_path / "set.jsonl"))
    log = train_grpo(name, str(tmp_path / "out"), trainer, questions, reasoning=reasoning)
    for reward, best in [("layout", 1), ("correctness", 2)]:
        curve = [entry[f"rewards/{reward}/mean"] for entry in log if "reward" in entry]
        assert curve[0] < 0.6 * best < 0.8 * best < fmean(curve[-3:])
    assert (tmp_path / "out" / "adapter_model.safetensors").exists()
    assert not reports


@pytest.mark.parametrize("recipe", sorted(RECIPES.glob("sft-*.yaml")), ids=lambda path: path.stem)
def test_sft_recipes_build(recipe, monkeypatch):
    monkeypatch.setattr("sys.argv", ["mirage"])
    cli = build([f"--config={recipe}", "--trainer.accelerator=cpu"])
    assert cli.model.lora == AdapterSettings()
    assert max(cli.datamodule.questions.lengths) <= 16


def test_the_grpo_recipe_builds():
    parser = jsonargparse.ArgumentParser(exit_on_error=False)
    parser.add_function_arguments(train_grpo)
    assert Questions(**parser.parse_path(RECIPES / "grpo.yaml").questions) == Questions(wording=1)
