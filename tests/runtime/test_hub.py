from types import SimpleNamespace
from unittest.mock import Mock

import huggingface_hub
import pytest
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError

from mirage import MirageError
from mirage.runtime import console, hub

CONFIG = '{"text_config": {}, "vision_config": {}}'


@pytest.fixture
def fake_hub(monkeypatch, tmp_path):
    """A repository of named files and sizes, whose downloads land in ``tmp_path``."""
    files = {}

    def download(name, allow_patterns, local_files_only=False, **_):
        for file in [] if local_files_only else allow_patterns:
            (tmp_path / file).write_text(CONFIG if file == "config.json" and "tokenizer_config.json" in files else "")
        return str(tmp_path)

    def info(name, **_):
        if not files:
            raise ConnectionError("no route")
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=file, size=size) for file, size in files.items()])

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.setattr(huggingface_hub, "model_info", info)
    return files


def test_the_first_run_says_what_it_downloads_and_later_ones_need_no_network(fake_hub, capsys):
    fake_hub.update({"model.safetensors": 1_200_000_000, "tokenizer.json": 10**8, "pytorch_model.bin": 10**9})
    fake_hub.update({"modeling.py": 1, "onnx/config.json": 1, "config.json": 1})
    folder = hub.fetch("owner/name", option="encoder")
    assert "Downloading the encoder owner/name (1.3 GB)" in capsys.readouterr().err
    assert sorted(file.name for file in folder.iterdir()) == ["config.json", "model.safetensors", "tokenizer.json"]
    fake_hub.clear()
    assert hub.fetch("owner/name", option="encoder") == folder
    assert not capsys.readouterr().err


def test_a_failed_download_says_how_to_use_a_local_folder(fake_hub, tmp_path):
    (tmp_path / "tokenizer.json").touch()  # cut short before the weights
    with pytest.raises(MirageError, match=r"(?s)owner/name: no route.*--llm FOLDER.*from_pretrained\(llm=FOLDER\)"):
        hub.fetch("owner/name", option="llm")


@pytest.mark.parametrize("lacking", ["model-00002-of-00002.safetensors", "model.safetensors.index.json"])
def test_a_download_cut_off_between_shards_is_completed(fake_hub, tmp_path, lacking):
    shards = [f"model-0000{n}-of-00002.safetensors" for n in (1, 2)]
    fake_hub.update(dict.fromkeys([*shards, "model.safetensors.index.json", "config.json"], 1))
    for name in fake_hub.keys() - {lacking}:
        (tmp_path / name).touch()
    assert (hub.fetch("owner/name", option="llm") / lacking).exists()
    fake_hub.clear()
    assert hub.fetch("owner/name", option="llm") == tmp_path


def test_a_gated_model_says_how_to_get_in(fake_hub, monkeypatch):
    monkeypatch.setattr(
        huggingface_hub, "model_info", Mock(side_effect=GatedRepoError("401", response=Mock(headers={})))
    )
    with pytest.raises(MirageError, match=r"Accept its terms.*hf auth login"):
        hub.fetch("owner/name", option="llm")


@pytest.mark.parametrize(
    "lacking", ["config.json", "preprocessor_config.json", "tokenizer.json", "tokenizer_config.json"]
)
def test_a_snapshot_that_another_program_left_unfinished_is_completed(fake_hub, tmp_path, lacking):
    names = ["model.safetensors", "config.json", "preprocessor_config.json", "tokenizer.json", "tokenizer_config.json"]
    fake_hub.update(dict.fromkeys(names, 1))
    (hub.fetch("owner/name", option="encoder") / lacking).unlink()
    assert (hub.fetch("owner/name", option="encoder") / lacking).exists()
    fake_hub.clear()
    assert hub.fetch("owner/name", option="encoder") == tmp_path


@pytest.mark.parametrize("status", [404, 503])
def test_another_commit_than_the_pinned_one_is_never_taken_in_silence(fake_hub, monkeypatch, caplog, tmp_path, status):
    def info(name, revision, real=huggingface_hub.model_info, **_):
        if revision:
            raise HfHubHTTPError(str(status), response=Mock(headers={}, status_code=status))
        return real(name)

    fake_hub.update({"model.safetensors": 1, "config.json": 1})
    monkeypatch.setattr(huggingface_hub, "model_info", info)
    monkeypatch.setitem(hub._PINNED, "owner/name", "abc123")
    monkeypatch.setenv("MIRAGE_QUIET", "1")
    if status == 503:  # which says nothing of that commit
        with pytest.raises(MirageError, match="503"):
            hub.fetch("owner/name", option="llm")
        return
    for _ in ("downloaded", "cached"):
        caplog.clear()
        hub.fetch("owner/name", option="llm")
        assert f"at commit {tmp_path.name}" in caplog.text
        assert "--revision abc123" in caplog.text
        console.warn_once.cache_clear()
