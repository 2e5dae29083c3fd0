import shutil

import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

from mirage.backbones.small.lexicon import MAX_PIECES, NO_PIECE, Lexicon
from mirage.config import LexiconSize
from mirage.model import save
from mirage.training.cotraining import CoTraining
from mirage.training.lexicon import add_lexicon
from tests.training import toy


def with_lexicon(world, folder):
    model = toy.load(world / "small")
    with torch.no_grad():
        tokens = model.encode([toy.picture(number) for number in range(6)])
    add_lexicon(model.backbone, list(toy.COLOURS), {"cat": 3, "dog": 1}, tokens)
    save(model, folder, whole=False)
    return model, tokens


@pytest.mark.parametrize("seed", range(20))
def test_likely_things_are_spelt_first_and_other_words_fill_the_room(seed):
    torch.manual_seed(seed)
    things, others, room = 5, 1 + seed, 12
    lexicon = Lexicon(LexiconSize(things, others), room, 4, 4)
    spellings = [torch.randint(100, (int(n),)).tolist() for n in torch.randint(1, MAX_PIECES + 1, (things + others,))]
    lexicon.spellings.copy_(torch.tensor([ids + [NO_PIECE] * (MAX_PIECES - len(ids)) for ids in spellings]).flatten())
    scores = torch.randn(3, things + others)
    for row, ids in zip(scores, lexicon.spell(scores)[1].tolist(), strict=True):
        ranked = row.argsort(descending=True).tolist()
        said = [word for word in ranked if word < things and row[word] > -0.2] + [w for w in ranked if w >= things]
        assert ids == ([piece for word in said for piece in spellings[word]] * room)[:room]


def test_a_lexicon_is_saved_whole_and_leaves_the_tokens_alone(world, tmp_path):
    model, tokens = with_lexicon(world, tmp_path)
    loaded = toy.load(tmp_path)
    assert loaded.backbone.fingerprint == toy.load(world / "small").backbone.fingerprint
    torch.testing.assert_close(loaded.backbone.project(tokens), model.backbone.project(tokens))
    torch.testing.assert_close(loaded.backbone.project(tokens[2:3]), model.backbone.project(tokens)[2:3])


def test_a_run_resumes_as_it_began_after_its_start_has_gained_a_lexicon_and_a_lora(world, tmp_path):
    start = shutil.copytree(world / "small", tmp_path / "start")

    def fit(name, resume=None):
        stage = CoTraining(llama="lora", export=tmp_path / name, start=str(start), learning_rate=1e-2)
        saving = ModelCheckpoint(tmp_path / f"{name}-states", "{step}", every_n_train_steps=1, save_top_k=-1)
        toy.fit(stage, toy.conversations(world), resume, max_steps=3, callbacks=saving, enable_checkpointing=True)
        return toy.weights(toy.load(tmp_path / name))

    unbroken = fit("unbroken")
    with_lexicon(world, start)
    toy.fit(
        CoTraining(llama="lora", lora=toy.LORA, export=start, start=str(start)),
        toy.objects(world, questions=2),
        max_steps=1,
    )
    assert toy.load(start).config.lexicon
    torch.testing.assert_close(fit("resumed", tmp_path / "unbroken-states/step=1.ckpt"), unbroken)
    torch.testing.assert_close(fit("again", tmp_path / "resumed-states/step=2.ckpt"), unbroken)
    torch.testing.assert_close(toy.weights(toy.load(tmp_path / "again-states/step=3.ckpt")), unbroken)
