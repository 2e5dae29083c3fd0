"""Writes ``fixtures/`` with the release's code, then runs the tests to record the values that it gets.

In a checkout of 9d5c698 with this folder copied in: ``python -m tests.release.make_fixtures``
"""

# The release's modules may since have moved, and would then be sorted as another project's.
# isort: skip_file

import json
import os
import shutil
import subprocess
import sys
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

import mirage
from mirage import MirageModel
from mirage.cli import main
from mirage.config import Lora, MirageConfig, PaperSizes
from tests import tiny
from tests.release import recipes
from tests.release.pins import FIXTURES, VALUES, Pins, plain

RELEASE = "9d5c698"
# Indexes, runs and training states record where they were made. This folder is removed at the end.
WORK = Path("/tmp/mirage-release")
VOCABULARY = {
    "variables": [
        {"name": "person", "values": ["Mary", "John"], "none": "Nobody"},
        {"name": "room", "values": ["Kitchen", "Garden"]},
    ],
    "relations": [{"thing": "person", "link": "in the", "place": "room", "exclusive": True}],
}
WORDNET = {
    "data.noun": '01 05 n 02 goose 0 Canada_goose 0 000 | a bird; "the goose flew over the barn"\n'
    "02 06 n 02 picture_frame 0 dairy 0 000 | things\n03 09 n 01 diary 0 000 | notes\n",
    "data.verb": "01 38 v 01 waddle 0 000 | walk\n",
    "data.adj": "01 00 a 01 plump 0 000 | round\n",
    "index.noun": "diary n 1\n",
    "noun.exc": "geese goose\n",
    "cntlist.rev": "goose%1:05:00:: 1 3\nwaddle%2:38:00:: 1 1\nplump%3:00:00:: 1 1\n",
}


class Recorder(Pins):
    """Keeps the first value under each name. A later one is checked against it."""

    __name__ = "recorder"  # as a plugin of pytest

    def value(self, name, now):
        file, key = name.split("/", 1)
        path = VALUES / f"{file}.json"
        values = json.loads(path.read_text()) if path.exists() else {}
        values.setdefault(key, plain(now))
        path.write_text(json.dumps(values, indent=1) + "\n")
        return values[key]


def run(line, *more):
    assert main([*line.split(), *more]) == 0


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def name_parts(folder, **parts):
    """An export names its frozen parts by absolute paths. Relative ones load too, and can be moved."""
    file = Path(folder, "config.json")
    config = json.loads(file.read_text())
    for part in {"encoder", "llm"} & config.keys():
        if Path(path := parts.get(part, config[part])).exists():
            config[part] = os.path.relpath(path, folder)
    file.write_text(json.dumps(config, indent=2) + "\n")


def make_data():
    from tests.haystacks.toy import write_coco
    from tests.training.text.test_text_training import save_model

    Path("photos/trip").mkdir(parents=True)
    for seed, name in ((0, "a"), (1, "b"), (0, "copy")):
        tiny.picture(seed).save(f"photos/{name}.png")
    for seed, name, day in ((2, "c", "2024:06:30"), (3, "d", "2023:01:02")):
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = f"{day} 12:00:00"
        tiny.picture(seed).save(f"photos/trip/{name}.jpg", exif=exif)
    write("photos/broken.jpg", "not a picture\n")
    write_coco(Path("coco"), photos=24, pictures=True)

    names, things = ["a.png", "b.png", "trip/c.jpg", "trip/d.jpg"], ["dog", "red cat", "truck", "kite"]
    talks = [
        {
            "image": [names[(n + k) % 4] for k in range(3)],
            "relevant_images": [1, 0, n % 2],
            "find": thing,
            "conversations": [{"from": "human", "value": "What is this?"}, {"from": "gpt", "value": f"a {thing}"}],
        }
        for n, thing in enumerate(things)
    ]
    write("data/conversations.json", json.dumps(talks))
    captions = {
        "images": [{"id": n, "file_name": f"{n}.jpg"} for n in range(4)],
        "annotations": [{"image_id": n, "caption": f"A {thing}."} for n, thing in enumerate(things)],
    }
    write("data/captions.json", json.dumps(captions))
    write("data/words.txt", "cat\ndog\nred\n")
    for name, text in WORDNET.items():
        write(f"data/wordnet/{name}", text)
    asked = ["Is there a dog?", "Is the cat red?", "Is it a cat?"]
    rows = [{"question_id": str(n), "image": names[n], "text": text} for n, text in enumerate(asked)]
    write("data/gqa.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    write("data/gqa-answers.json", json.dumps({str(n): {"answer": one} for n, one in enumerate(["yes", "no", "no"])}))
    save_model(Path("data/text-model"), "llama")


def make_checkpoints(parts):
    from mirage.modules import lora
    from tests.tiny_planner import save_planner

    tiny.save_encoder(parts / "siglip")
    tiny.save_encoder(parts / "clip", kind="clip")
    tiny.save_smolvlm(parts / "smolvlm")
    tiny.save_llama(parts / "llama")
    llama = load_file(file := parts / "llama/model.safetensors")  # made to attend more, so that images sway its replies
    save_file({key: value * (4 if "self_attn" in key else 1) for key, value in llama.items()}, file, {"format": "pt"})
    sizes = PaperSizes(**recipes.SIZES)
    configs = {
        "small": MirageConfig(str(parts / "siglip"), str(parts / "smolvlm"), grids=(1, 1, 2)),
        "paper": MirageConfig(str(parts / "clip"), str(parts / "llama"), architecture="paper", paper=sizes),
    }
    for name, config in configs.items():
        torch.manual_seed(0)
        model = MirageModel._from_config(config, device="cpu")
        with torch.no_grad():  # so that no tensor has the value that it would have if it were not loaded
            for key, parameter in model.named_parameters():
                if key.startswith(("qformer.", "retriever.", "projector.")) and not key.startswith("qformer.head."):
                    parameter += (0.3 if parameter.ndim > 1 else 0.1) * torch.randn_like(parameter)
        model.config = replace(model.config, compressed_trained=True, calibrated=True)
        if name == "small":
            model.retriever.load_state_dict({"scale": torch.tensor(5.0), "bias": torch.tensor(-1.0)}, strict=False)
            model._save("checkpoints/small-named", whole=False)
            model.config = MirageConfig.from_dict(model.config.to_dict() | {"vocabulary": VOCABULARY})
            model.config = replace(model.config, lora=Lora(**recipes.LORA))
            for parameter in lora.parameters(model._load_reader().llama).values():
                parameter.detach().normal_(std=0.2)
            model._planner_folder = save_planner(parts / "planner", steps=200)
        model.save_pretrained(f"checkpoints/{name}")
    name_parts("checkpoints/small-named", **recipes.SMALL)


def make_indexes():
    from mirage.images.samples import sample_photos

    for name in ("small", "paper"):
        run(f"index photos --out indexes/{name} --model checkpoints/{name} --device cpu --dtype float32")
    Path("samples").mkdir()
    for photo in sample_photos():
        if photo.stem in ("chelsea", "coffee", "motorcycle_left"):
            shutil.copy(photo, "samples")
    run("index samples --out indexes/default")
    shutil.rmtree("samples")


def make_benchmarks():
    run("haystacks build --coco coco --sizes 1 3 5 --questions 6 --out haystacks/single")
    run("haystacks build --coco coco --sizes 4 --needles 2 --questions 4 --seed 1 --out haystacks/multi")
    Path("mmred").mkdir()
    for suffix in ("jsonl", "parquet"):
        run(f"mmred generate --lengths 2 --per-task 2 --tasks FA who_spend --seed 1 --out mmred/set.{suffix}")
    shutil.copy(Path(__file__).with_name("solvers.py"), ".")
    solver, vhs = "--solver solvers.py:Arbitrary", "eval vhs haystacks/single --coco coco --limit 4"
    run(f"{vhs} --out results/vhs {solver} --option most=3")
    run(f"{vhs} --out results/vhs-mirage --model checkpoints/small --cache work")
    run(f"eval mmred --data mmred/set.jsonl --out results/mmred {solver}")
    run(f"eval vqa gqa data/gqa.jsonl --images photos --annotations data/gqa-answers.json --out results/vqa {solver}")
    Path("solvers.py").unlink()
    shutil.rmtree("work")


def stop_and_resume(recipe, folder):
    """Leaves in ``folder`` the state after three steps, and the export of a run that went on from there."""
    train = f"train --config {recipes.written(recipe)}"
    folder.mkdir(parents=True)
    run(f"{train} --save_every 3")
    shutil.move("logs/checkpoints/last.ckpt", folder)
    assert torch.load(folder / "last.ckpt", weights_only=True)["global_step"] == 3
    shutil.rmtree("export")
    run(f"{train} --ckpt_path {folder}/last.ckpt", *recipes.ON_RESUMING.get(folder.name, []))
    shutil.move("export", folder)
    shutil.rmtree("logs", ignore_errors=True)


def make_training_states():
    for name, recipe in recipes.STOPPED.items():
        folder = Path("training", name)
        stop_and_resume(recipe, folder)
        (folder / "export/README.md").unlink(missing_ok=True)  # peft's blank model card
        if name != "text":
            name_parts(folder / "export")
    Path("recipe.yaml").unlink()


def check_code_is(release):
    git = ["git", "-C", str(Path(mirage.__file__).parents[1])]
    if subprocess.run([*git, "diff", "--quiet", release, "--", ".", ":!tests/release"]).returncode:
        sys.exit(f"{mirage.__file__} is not the code of {release}. Only the release may write its fixtures.")


def make():
    check_code_is(RELEASE)
    tiny.TOWER.update(hidden_size=16, intermediate_size=16)
    (WORK / "fixtures").mkdir(parents=True)
    try:
        with chdir(WORK / "fixtures"):
            make_data()
            make_checkpoints(WORK / "parts")
            make_indexes()
            make_benchmarks()
            make_training_states()
        shutil.rmtree(FIXTURES, ignore_errors=True)
        shutil.copytree(WORK / "fixtures", FIXTURES, ignore=shutil.ignore_patterns("*.lock", "__pycache__"))
    finally:
        shutil.rmtree(WORK)
    VALUES.mkdir()
    return pytest.main([str(FIXTURES.parent), "-q"], plugins=[Recorder()])


if __name__ == "__main__":
    sys.exit(make())
