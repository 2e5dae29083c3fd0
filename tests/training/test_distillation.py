import random

import numpy as np
import pytest
import torch
from PIL import Image

from mirage import MirageModel
from mirage.errors import InputError
from mirage.media.samples import sample_photos
from mirage.readers.llama import BRIEF_HINT, CompressedReader, DetailReader
from mirage.training import distillation, teacher
from mirage.training.data.objects import ObjectData, PhotoSet
from mirage.training.data.unanswered import Unanswered
from mirage.training.data.views import WHOLE, Photo, View
from mirage.training.distillation import Distillation
from tests.training import toy


def stage(world, tmp_path, start="small", **settings):
    usual = {"llama": "lora", "lora": toy.LORA, "train_qformer": False, "train_retriever": False}
    return Distillation(start=str(world / start), export=tmp_path / "export", **usual | settings)


@torch.no_grad()
def test_packed_questions_grow_as_each_would_alone(world):
    llm = toy.load(world / "small").backbone.load_llm()
    views = torch.randn(2, 4, llm.llama.config.hidden_size)
    questions = [["Is there a dog?", "Is there a red cat?", "What?"], ["What is the cat doing?"]]
    packed = teacher._greedy(llm, views, questions)
    for view, asked, rows in zip(views, questions, packed, strict=True):
        for question, steps in zip(asked, rows, strict=False):
            pieces = llm.prompt.turn([llm.prompt.image(view)], f"{question}\n{BRIEF_HINT}")
            for step in steps:
                alone = llm.llama(inputs_embeds=llm.embed(pieces)).logits[0, -1].softmax(dim=-1)
                torch.testing.assert_close(step, alone, atol=1e-5, rtol=1e-3)
                pieces = [*pieces, [int(alone.argmax())]]


@pytest.mark.real
def test_the_teacher_replies_as_the_detail_reader_does_but_for_the_full_stop():
    backbone = MirageModel.from_pretrained(device="cpu").backbone
    [cat] = [Image.open(file).resize((512, 512)) for file in sample_photos() if "chelsea" in str(file)]
    questions = ["What animal is this?", "Is this a dog?", "How many eyes can you see?"]
    [lessons] = teacher.teach(backbone.load_llm(), torch.from_numpy(np.array(cat))[None], [questions])
    said = [DetailReader(backbone, 1).generate([cat], f"{one}\n{BRIEF_HINT}", 8) for one in questions]
    assert [one.reply for one in lessons] == [one.removesuffix(".") for one in said] == ["Cat", "No", "2"]
    for one in lessons:
        assert one.probabilities.argmax(dim=1)[-1:].tolist() == backbone.load_llm().prompt.end_of_reply
        torch.testing.assert_close(one.probabilities.sum(dim=1), torch.ones(len(one.probabilities)))


def test_the_teachers_loss_is_the_divergence_of_each_reply_read_alone(world, tmp_path, monkeypatch):
    model = toy.load(world / "small")
    llm, reader = model.backbone.load_llm(), CompressedReader(model.backbone)
    ids = llm.prompt.reply("Yes") + llm.prompt.end_of_reply
    wanted = torch.randn(len(ids), llm.llama.config.vocab_size).softmax(dim=-1)
    lessons = [teacher.Lesson("Why?", "Yes", wanted)]
    monkeypatch.setattr(distillation, "teach", lambda llm, pixels, questions: [lessons] * len(questions))
    data = ObjectData(PhotoSet(world / "coco.json", world), questions=2, unanswered=1, scenes=0, batch_size=toy.PHOTOS)
    logged = toy.fit(stage(world, tmp_path, teacher_weight=3), data, max_steps=1).callback_metrics
    divergences = []
    with torch.no_grad():
        for tokens in model.encode([toy.picture(number) for number in range(toy.PHOTOS)]):
            embeds = llm.embed([*reader._turn([tokens], "Why?", 0), ids[:-1]])
            logs = llm.llama(inputs_embeds=embeds).logits[0, -len(ids) :].log_softmax(dim=-1)
            divergences.append((wanted * (wanted.log() - logs)).sum(dim=-1))
    assert float(logged["train/teacher"]) == pytest.approx(3 * float(torch.cat(divergences).mean()), rel=1e-4)


def test_what_leaves_no_teacher_is_refused(world, tmp_path):
    with pytest.raises(InputError, match="Set llama to 'lora'"):
        stage(world, tmp_path, llama="full", lora=None)
    with pytest.raises(InputError, match="no detail reader"):
        toy.fit(stage(world, tmp_path, "paper"), toy.objects(world, questions=1), max_steps=1)
    with pytest.raises(InputError, match="`cache` to null"):
        toy.fit(stage(world, tmp_path), toy.objects(world, questions=1, cache=tmp_path / "cache"), max_steps=1)


def test_questions_are_borrowed_only_from_photos_of_the_same_things(tmp_path):
    photos = [
        Photo(tmp_path / "0.jpg", (("dog", WHOLE),)),
        Photo(tmp_path / "1.jpg", (("dog", WHOLE), ("bed", WHOLE)), asked=(("Whose pet sleeps?", "Mine"),)),
        Photo(tmp_path / "2.jpg", (("bus", WHOLE),), asked=(("Which route is it?", "Nine"),)),
        Photo(tmp_path / "3.jpg", ()),
    ]
    asked = Unanswered(photos, 30).about(View(photos, 0, 0), random.Random(0))
    assert [one for one in asked if "dog" not in one] == ["Whose pet sleeps?"]
    assert len(asked) == len(set(asked)) > 3
    assert Unanswered(photos, 30).about(View(photos, 3, 0), random.Random(0)) == ()


def test_the_teachers_denials_are_thinned_out():
    replies = ["No", "0", "Red", "No", "Yes", "2", "No"]
    kept = distillation.evened([teacher.Lesson(str(at), reply, None) for at, reply in enumerate(replies)])
    assert [one.reply for one in kept] == ["No", "Red", "Yes", "2"]
