"""What is kept between questions must never differ from what would be computed again."""

import torch

from mirage.modules import encoder
from mirage.modules.fingerprint import fingerprint


def test_a_phrase_is_embedded_once_while_it_is_recent(model, monkeypatch):
    monkeypatch.setattr(encoder, "_REMEMBERED_PHRASES", 2)
    tower, batches = model.encoder, []
    tower._remembered.clear()
    tower.text.register_forward_hook(lambda _, __, output: batches.append(len(output.pooler_output)))
    first = tower.embed_text(["cat", "dog", "Cat ", "red"])
    expected = first.clone()
    first.zero_()
    torch.testing.assert_close(tower.embed_text(["red", "cat", "dog"]), expected[[3, 0, 1]])
    assert batches == [3, 1]


def test_a_large_tensors_fingerprint_follows_every_kind_of_write():
    weight = torch.nn.Parameter(torch.zeros(400, 400))
    seen = {fingerprint([weight])}
    for write in (lambda: weight.detach()[0, 1].add_(1), lambda: weight.data.add_(1)):
        write()
        assert fingerprint([weight]) == fingerprint([weight.clone()]) not in seen
        seen.add(fingerprint([weight]))
