import pytest
import torch

from mirage import MirageError
from mirage.runtime import console, devices

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12040). Please update your GPU driver"
OLD_CARD = "CUDA error: no kernel image is available for execution on the device"


@pytest.mark.parametrize(
    ("available", "failure", "cause"),
    [(False, OLD_DRIVER, "driver is too old.*Update the driver"), (True, OLD_CARD, "no kernels for this GPU.*12.6")],
)
def test_a_gpu_that_this_torch_cannot_use_is_named_with_the_fix(monkeypatch, caplog, available, failure, cause):
    def fail(*_, **__):
        raise RuntimeError(failure)

    console.warn_once.cache_clear()
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
    monkeypatch.setattr(torch, "ones", fail)
    assert [devices.choose_device(one).type for one in (None, None, "cpu")] == ["cpu"] * 3
    assert len(caplog.records) == 1
    with pytest.raises(MirageError, match=f"CUDA 13.0.*{cause}") as refusal:
        devices.choose_device("cuda")
    assert str(refusal.value).partition("used. ")[2] in caplog.text
