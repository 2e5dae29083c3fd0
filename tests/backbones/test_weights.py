"""What is kept between questions must never differ from what would be computed again."""

import pytest
import torch

from mirage import MirageError
from mirage.backbones.vision import encoder
from mirage.backbones.weights import Derived, fingerprint, steady
from tests import tiny


def test_a_phrase_is_embedded_once_while_it_is_recent(model, monkeypatch):
    monkeypatch.setattr(encoder, "_REMEMBERED_PHRASES", 2)
    tower, batches = model.backbone.encoder, []
    tower.forget_phrases()
    tower.text.register_forward_hook(lambda _, __, output: batches.append(len(output)))
    first = tower.embed_text(["cat", "dog", "Cat ", "red"])
    expected = first.clone()
    first.zero_()
    torch.testing.assert_close(tower.embed_text(["red", "cat", "dog"]), expected[[3, 0, 1]])
    assert sum(batches) == 4


def test_a_large_tensors_fingerprint_follows_every_kind_of_write():
    weight = torch.nn.Parameter(torch.zeros(400, 400))
    seen = {fingerprint([weight])}
    for write in (lambda: weight.detach()[0, 1].add_(1), lambda: weight.data.add_(1)):
        write()
        assert fingerprint([weight]) == fingerprint([weight.clone()]) not in seen
        seen.add(fingerprint([weight]))


def test_steady_weights_are_looked_at_once_and_again_afterwards():
    weight, derived = torch.zeros(3), Derived()
    for _ in range(2):
        weight.data += 1
        with steady():
            assert torch.equal(derived.get([weight], weight.clone), weight)
            assert torch.equal(derived.get(map(pytest.fail, ["It looked again."]), weight.clone), weight)


def test_phrase_embeddings_follow_the_text_tower(model):
    tower = model.backbone.encoder
    before = tower.embed_text(["cat"])
    tiny.shaken(tower.text, 1)
    after = tower.embed_text(["cat"])
    tower.forget_phrases()
    assert torch.equal(after, tower.embed_text(["cat"]))
    assert not torch.allclose(after, before, atol=0.01)


def test_a_changed_encoder_neither_uses_old_tokens_nor_is_saved_as_its_files(model, photos, tmp_path):
    index = model.index(photos)
    tiny.shaken(model.backbone.encoder.vision, 1)
    with pytest.raises(MirageError, match="other model weights"):
        model.search(index, "cat")
    with pytest.raises(MirageError, match="encoder's weights have changed"):
        model.save_pretrained(tmp_path / "saved")
