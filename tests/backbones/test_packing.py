import hashlib

import pytest
import torch
from torch.nn.functional import normalize

from mirage.backbones import packing


def tokens(seed, images=40, count=32, width=256):
    """As real ones are: alike within an image, and with a few channels far larger than the rest."""
    draw = torch.Generator().manual_seed(seed)
    values = torch.randn(images, 1, width, generator=draw) * 2 + torch.randn(images, count, width, generator=draw)
    values[..., 3] *= 10
    return normalize(values, dim=-1)


@pytest.mark.parametrize("shape", [(32, 256), (1, 512), (49, 768)])
def test_packed_tokens_are_close_and_score_as_they_unpack(shape):
    plain, directions = tokens(0, 40, *shape), torch.randn(3, shape[1], generator=torch.Generator().manual_seed(1))
    packed = packing.pack(plain)
    assert packed[0].nbytes == (shape[0] + 2) * (shape[1] // 2 + 2)
    assert (packing.unpack(packed) - plain).norm(dim=-1).mean() < 0.06
    torch.testing.assert_close(
        packing.dot(packed, directions), packing.unpack(packed) @ directions.T, atol=1e-4, rtol=0
    )


def test_a_direction_that_is_being_trained_gets_its_gradient():
    packed, directions = packing.pack(tokens(0)), torch.zeros(1, 256, requires_grad=True)
    packing.dot(packed, directions).mean().backward()
    torch.testing.assert_close(directions.grad[0], packing.unpack(packed).mean(dim=(0, 1)))


def test_no_image_affects_another_and_packing_twice_changes_nothing():
    plain = tokens(2)
    alone = packing.pack(plain[7])
    assert (packing.unpack(packing.pack(plain)[7]) - packing.unpack(alone)).norm(dim=-1).mean() < 1e-3
    assert packing.pack(alone) is alone


def test_blank_tokens_stay_finite():
    assert packing.unpack(packing.pack(torch.zeros(32, 256))).abs().max() < 1e-5


def test_the_rotation_is_orthogonal_and_never_changes():
    """Every stored index depends on it."""
    matrix = packing.rotate(torch.eye(64))
    torch.testing.assert_close(matrix @ matrix.T, torch.eye(64))
    assert hashlib.sha256(bytes((matrix > 0).flatten().tolist())).hexdigest()[:16] == "706618a8b2e30f06"


@pytest.mark.parametrize("store", [packing.pack, torch.Tensor.half])
def test_picked_tokens_are_those_of_the_whole_images(store):
    draw = torch.Generator().manual_seed(0)
    stored = store(torch.randn(5, 32, 256, generator=draw))
    for count in (0, 40):
        images, tokens = (torch.randint(size, (count,), generator=draw) for size in (5, 32))
        torch.testing.assert_close(packing.pick(stored, images, tokens), packing.unpack(stored)[images, tokens])
