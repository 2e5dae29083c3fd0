import pytest

from mirage.bench import synthetic


def test_a_synthetic_index_needs_no_symbolic_link(model, photos, tmp_path, monkeypatch):
    """Windows allows them only to administrators."""
    monkeypatch.setattr("os.symlink", lambda *_, **__: pytest.fail("It made a link."))
    index = synthetic.open_index(synthetic.write(tmp_path / "mixed", 20, model.index(photos), model.backbone))
    assert (len(index), index.paths[7].read_bytes()) == (20, (photos / "1.png").read_bytes())
