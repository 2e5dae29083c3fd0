"""The release's training states, recipes and converter."""

import base64
import copy
import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from mirage import MirageModel
from tests.release.recipes import ON_RESUMING, OTHERS, STOPPED, written

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def weights(export, name):
    """A model is saved again first, so that both sides have today's names."""
    folder = Path(export)
    if name not in ("planner", "text"):
        planner = {} if name.startswith("paper") else {"planner": "checkpoints/small/planner"}
        folder = Path(f"{export}-whole")
        MirageModel.from_pretrained(export, device="cpu", dtype="float32", **planner).save_pretrained(folder)
    files = sorted(folder.rglob("*.safetensors"))
    assert files
    found = {f"{file.relative_to(folder)}:{key}": value for file in files for key, value in load_file(file).items()}
    # Attention ignores its keys' bias. That gradient is rounding error, which differs by processor, and Adam scales up.
    for key, value in found.items():
        if key.endswith("in_proj_bias"):
            value.chunk(3)[1].zero_()
        elif key.endswith(("key.bias", "k_proj.bias")):
            value.zero_()
    return found


def assert_same_weights(stored, name):
    now, then = weights("export", name), weights(stored, name)
    grown = (":form.", ":tag.", ":kinds.", ":next_kind.")  # today's planner has more of these
    now |= {key: now[key][: len(old)] for key, old in then.items() if any(name in key for name in grown)}
    torch.testing.assert_close(now, then, atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize("name", STOPPED)
def test_a_stopped_run_resumes_to_the_same_weights(command, name):
    resume = f"--ckpt_path training/{name}/last.ckpt"
    command(f"train --config {written(STOPPED[name])} {resume}", *ON_RESUMING.get(name, []))
    assert_same_weights(f"training/{name}/export", name)


@pytest.mark.parametrize("name", [*OTHERS, "small-lora", "planner", "text"])
def test_a_recipe_runs_with_every_setting_spelt_out(command, name):
    recipe = (OTHERS | STOPPED)[name]
    printed = command(f"train --config {written(recipe)} --print_config")
    Path("spelt-out.yaml").write_text(printed)
    command("train --config spelt-out.yaml --trainer.max_steps 1")
    assert list(Path("export").glob("*.safetensors"))


def test_the_documented_run_with_overrides_logs_and_exports(command):
    recipe = copy.deepcopy(STOPPED["small-lora"])
    del recipe["trainer"]["logger"]
    overlay = {"data": {"init_args": {"validation": "data/conversations.json", "cache": "features"}}}
    overlay["trainer"] = {"max_steps": -1, "max_epochs": 1, "log_every_n_steps": 1}
    files = f"--config {written(recipe)} --config {written(overlay, 'overlay.yaml')}"
    command(f"train {files} --model.learning_rate 2e-4 --model.gradient_checkpointing true --save_every 1")
    columns = next(Path("logs/csv").rglob("metrics.csv")).read_text().splitlines()[0].split(",")
    assert {"val/accuracy", "val/needle_recall"} <= set(columns)
    assert list(Path("logs/tensorboard").rglob("events.*"))
    assert Path("logs/checkpoints/last.ckpt").is_file()
    assert len(command("search photos dog --model export --device cpu --json")) == 4  # and a copy


def test_the_settings_of_a_class_are_listed(command):
    assert "llama_learning_rate" in command("train --model.help mirage.training.cotraining.CoTraining")
    assert "batch_size" in command("train --data.help mirage.training.data.conversations.ConversationData")


def test_the_sharding_strategy_can_be_named(command):
    overlay = {"trainer": {"strategy": {"class_path": "mirage.training.sharding.ShardedLlama"}}}
    files = f"--config {written(STOPPED['paper-full'])} --config {written(overlay, 'overlay.yaml')}"
    assert "ShardedLlama" in command(f"train {files} --model.quantize 4bit --model.dtype bfloat16 --print_config")


def retvqa():
    for name in ("VG_100K/1.jpg", "VG_100K_2/2.jpg", "VG_100K/3.jpg"):
        Path("set", name).parent.mkdir(exist_ok=True)
        Path("set", name).touch()
    entry = {"question": "q", "answer": "a", "pos_imgs": [2], "neg_imgs": [1, 3], "split": "val"}
    return {"0": entry, "1": entry | {"split": "train", "question": "other"}}, "--split val --seed 1 --root ."


def slidevqa():
    Path("set/deck").mkdir()
    for page in (1, 2):
        Path(f"set/deck/{page}.jpg").touch()
    urls = [f"https://example.com/{page}.jpg" for page in (1, 2)]
    return {"deck_name": "deck", "image_urls": urls, "question": "q", "answer": 12, "evidence_pages": [2]}, ""


def webqa():
    lines = [b"%d\t%s\n" % (30_000_000 + number, base64.b64encode(b"image")) for number in range(2)]
    Path("set/imgs.tsv").write_bytes(b"".join(lines))
    Path("set/imgs.lineidx").write_text(f"0\n{len(lines[0])}\n")
    facts = {"img_posFacts": [{"image_id": 30_000_001}], "img_negFacts": [{"image_id": 30_000_000}]}
    return {"a": {"Q": "q", "A": ["a"], "split": "train", "txt_posFacts": [], **facts}}, ""


def single():
    def entry(thing):
        turns = [{"from": "human", "value": f"Is the {thing} there?"}, {"from": "gpt", "value": "Yes"}]
        return {"image": f"{thing}.jpg", "conversations": turns}

    return [entry(thing) for thing in ("dog", "bus", "horse", "kite")], "--distractors 1 2 --seed 3"


@pytest.mark.parametrize("source", [retvqa, slidevqa, webqa, single])
def test_the_converter_writes_the_same_conversations(command, release, monkeypatch, source):
    monkeypatch.setattr("mirage.formats.datasets._is_readable", lambda _: True)  # these bytes only stand for images
    Path("set").mkdir()
    content, flags = source()
    Path("in.json").write_text(json.dumps(content))
    command(f"convert {source.__name__} in.json --images set --out out.json {flags}")
    release.check(f"converted/{source.__name__}", json.loads(Path("out.json").read_text()))
