import pytest
import torch
import transformers

from mirage.backbones.small.backbone import SmallBackbone
from mirage.bench.onnx_peer import OnnxSiglip
from tests import tiny

pytest.importorskip("onnxscript")


@torch.no_grad()
def test_the_peer_computes_what_transformers_does(tmp_path):
    tiny.save_encoder(tmp_path)
    tiny.picture(0).save(file := tmp_path / "photo.png")
    encoder, plain = SmallBackbone.load_encoder(str(tmp_path)), transformers.AutoModel.from_pretrained(tmp_path)
    steps, peer = encoder.preprocessing, OnnxSiglip(encoder)
    pixels = steps.normalise(steps.resize(steps.read(file))[None], like=torch.zeros(()))
    exact = plain(pixel_values=pixels, input_ids=encoder.token_ids("red cat")[None])
    torch.testing.assert_close(peer.embed([file]), exact.image_embeds, atol=1e-4, rtol=0)
    vectors = torch.randn(50, encoder.text_width, generator=torch.Generator().manual_seed(0))
    assert peer.search(vectors, "red cat") == (vectors @ exact.text_embeds[0]).topk(10).indices.tolist()
