"""Writes ``fixtures/2/`` with the code of the second release: each format whose version rose to 2.

In a checkout of 5e0637a with this folder copied in: ``python -m tests.release.make_fixtures_2``
"""

# The release's modules may since have moved, and would then be sorted as another project's.
# isort: skip_file

import os
import shutil
import sys
from contextlib import chdir, suppress
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest
import torch
from PIL import Image

from mirage import MirageModel
from mirage.config import Lora
from tests import documents, tiny
from tests.release import recipes
from tests.release.make_fixtures import WORK, Recorder, check_code_is, name_parts, run, stop_and_resume
from tests.release.pins import FIXTURES

RELEASE = "5e0637a"
PLAIN = {"device": "cpu", "dtype": "float32"}
PAGES = (("one", "giraffes"), ("two", "zeppelins"))


def make_checkpoint():
    """With a lexicon, a crop scorer and a planner of its own, on the first release's encoder and Llama."""
    from mirage.backbones.llm import lora
    from mirage.config.calibration import Blend, Verdict
    from mirage.model import save
    from mirage.training.lexicon import add_lexicon
    from tests.tiny_planner import save_planner

    planner = save_planner(WORK / "planner", steps=200)
    model = MirageModel.from_pretrained("checkpoints/small-named", planner=planner, **PLAIN)
    backbone = model.backbone
    with torch.no_grad():
        add_lexicon(backbone, ["dog", "cat"], {"red": 3, "truck": 1}, model.encode("coco/val2017"))
        verdict = Verdict(zoom=Blend(0.3, 0.7, 0.5))
        model.config = replace(model.config, crop_scorer=True, lora=Lora(**recipes.LORA), verdict=verdict)
        own = [one for name, one in backbone.crop_scorer.named_parameters() if ".head." not in name]
        for parameter in (*own, *backbone.projector.parameters(), *lora.parameters(backbone.load_llm().llama).values()):
            parameter += 0.2 * torch.randn_like(parameter)
    save(model, "2/checkpoint", whole=False)
    name_parts("2/checkpoint")
    model.pipeline.planner.loaded.save("2/checkpoint/planner", with_encoder=True)


def make_indexes():
    from mirage.index import writer
    from mirage.media.samples import sample_photos

    Path("2/photos").mkdir()
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned a quarter, as a phone stores a portrait
    tiny.picture(5).save("2/photos/portrait.jpg", exif=exif)
    tiny.picture(6).save("2/photos/plain.png")
    documents.write_pdf(Path("2/photos/two.pdf"), [f"Page {n} is on {what}.\n{documents.FILLER}" for n, what in PAGES])
    documents.write_video(Path("2/photos/clip.mp4"), [(tiny.picture(7), 2), (tiny.picture(8), 2)])
    for name, model in {"small": "2/checkpoint", "paper": "checkpoints/paper"}.items():
        run(f"index 2/photos --out 2/indexes/{name} --model {model} --device cpu --dtype float32 --no-ocr")

    def stop(done, _):
        if done == 2:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt), mock.patch.object(writer, "COMMIT_SECONDS", 0):
        MirageModel.from_pretrained("2/checkpoint", **PLAIN).index("photos", "2/indexes/unfinished", progress=stop)

    Path("samples").mkdir()
    for photo in sample_photos():
        if photo.stem in ("chelsea", "motorcycle_left"):
            shutil.copy(photo, "samples")
    documents.printed(["NORTHWIND GROCERS", "Receipt", ("Bread", "2.40"), ("TOTAL", "12.75")]).save("samples/r.png")
    run("index samples --out 2/indexes/default --ocr")


def make_training_states():
    for name, recipe in recipes.STOPPED_IN_2.items():
        folder = Path("2/training", name)
        with mock.patch("mirage.training.cli._Last.on_train_end"):  # which would replace the state of step 3
            stop_and_resume(recipe, folder)
        name_parts(folder / "export")
        shutil.rmtree(folder / "export/planner", ignore_errors=True)  # a copy of its start's


def make():
    check_code_is(RELEASE)
    shutil.rmtree(FIXTURES / "2", ignore_errors=True)
    shutil.copytree(FIXTURES, WORK / "fixtures")
    os.environ["MIRAGE_NO_CACHE"] = "1"
    torch.manual_seed(0)
    try:
        with chdir(WORK / "fixtures"):
            make_checkpoint()
            make_indexes()
            make_training_states()
        shutil.copytree(WORK / "fixtures/2", FIXTURES / "2", ignore=shutil.ignore_patterns("*.lock"))
    finally:
        shutil.rmtree(WORK)
    return pytest.main([str(FIXTURES.with_name("test_second_release.py")), "-q"], plugins=[Recorder()])


if __name__ == "__main__":
    sys.exit(make())
