import pytest
import torch
from torch import nn

from mirage.runtime import onednn


@pytest.mark.skipif(not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="it needs an x86 processor")
def test_a_product_of_bytes_is_exact_before_and_after_the_matrix_is_reordered():
    torch.manual_seed(0)
    levels, rows = torch.randint(-64, 65, (386, 5)), torch.randint(0, 256, (70, 386))
    matrix = onednn.Int8Matrix(levels.to(torch.int8), torch.full([5], 0.5), zero=3)
    assert onednn.has_int8()
    for _ in range(6):
        assert torch.equal(matrix(rows.to(torch.uint8)), (rows - 3) @ levels / 2)


def test_layers_give_what_they_gave_and_still_learn():
    layer, inputs = nn.Linear(40, 24), torch.randn(2, 40, 3).mT
    plain = layer(inputs)
    with onednn.Products():
        layer(inputs).sum().backward()
        with torch.no_grad():
            torch.testing.assert_close(layer(inputs), plain)
            assert layer(inputs[:0]).shape == (0, 3, 24)
            with torch.autocast("cpu"):
                assert layer(inputs).dtype == torch.bfloat16
    torch.testing.assert_close(layer.weight.grad, inputs.sum(dim=(0, 1)).expand(24, -1))
