"""The server follows its folder."""

import json
import shutil

import pytest
import watchfiles

from mirage.server import library
from tests.server.conftest import wait_for
from tests.tiny import picture


def listed(client, **filters):
    return {photo["name"]: photo for photo in client.get("/api/search", params=filters).json().get("photos", [])}


def status(client):
    return client.get("/api/status").json()


@pytest.mark.parametrize("cache", [True, False])
def test_new_changed_renamed_and_deleted_files_show(serve, photos, cache):
    client = serve(photos, watch=True, cache=cache)
    kept, before = listed(client)["5.png"], status(client)["version"]
    (photos / "new").mkdir()
    picture(20).save(photos / "new" / "added.png")
    (photos / "0.png").unlink()
    (photos / "1.png").rename(photos / "renamed.png")
    wait_for(lambda: set(listed(client)) == {"added.png", "renamed.png", "2.png", "3.png", "4.png", "5.png"})
    assert client.get(f"/api/photos/{kept['id']}").json() == kept
    wait_for(lambda: status(client)["version"] not in ("", before))

    picture(21).save(photos / "2.png")
    example = (photos / "2.png").read_bytes()
    best = lambda: client.post("/api/search/image", content=example).json()["photos"][0]  # noqa: E731
    wait_for(lambda: (one := best())["name"] == "2.png" and one["score"] > 0.99)


def test_a_sidecar_shows_and_encodes_nothing(serve, photos, encoded):
    client = serve(photos, watch=True)
    before = status(client)["version"]
    (photos / "3.png.json").write_text(json.dumps({"people": [{"name": "Anna"}], "photoTakenTime": {"timestamp": "9"}}))
    wait_for(lambda: set(listed(client, person="Anna")) == {"3.png"})
    assert (len(encoded), status(client)["version"] != before) == (6, True)


@pytest.mark.parametrize("leaves_a_folder", [True, False])
def test_an_unplugged_drive_loses_nothing(serve, photos, tmp_path, encoded, leaves_a_folder):
    client = serve(photos, watch=True)
    photos.rename(tmp_path / "away")
    if leaves_a_folder:
        photos.mkdir()
    wait_for(lambda: status(client)["state"] == "failed")
    assert str(photos) in status(client)["error"]
    shutil.rmtree(photos, ignore_errors=True)
    (tmp_path / "away").rename(photos)
    wait_for(lambda: status(client)["state"] == "ready")
    picture(20).save(photos / "later.png")
    wait_for(lambda: len(listed(client)) == 7)
    assert len(encoded) == 7


def test_an_empty_folder_is_served_once_it_has_a_photo(serve, tmp_path):
    client = serve(tmp_path, until="failed", watch=True)
    picture(1).save(tmp_path / "first.png")
    wait_for(lambda: set(listed(client)) == {"first.png"})


def test_an_index_is_opened_again_when_it_is_updated(serve, model, photos, tmp_path):
    model.index(photos, tmp_path / "index")
    client = serve(tmp_path / "index", watch=True)
    picture(20).save(photos / "later.png")
    model.index(photos, tmp_path / "index")
    wait_for(lambda: "later.png" in listed(client))


def test_a_folder_that_cannot_be_watched_is_swept(serve, photos, monkeypatch, caplog):
    def refuse(*_, **__):
        raise OSError("OS file watch limit reached.")

    monkeypatch.setattr(watchfiles, "watch", refuse)
    monkeypatch.setattr(library, "_SWEEP_SECONDS", 0)
    client = serve(photos, watch=True)
    picture(20).save(photos / "later.png")
    wait_for(lambda: "later.png" in listed(client))
    assert "watch limit" in caplog.text
