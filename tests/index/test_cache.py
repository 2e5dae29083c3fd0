import shutil

import pytest

from mirage import MirageError
from mirage.index.cache import cached_indexes
from mirage.media.folders import CATALOGUE_NAME
from tests.tiny import picture


def test_the_second_question_encodes_only_what_is_new(model, photos, encoded, capsys, own_cache):
    first = model.search(photos, "cat")
    assert str(own_cache) in capsys.readouterr().err
    assert model.search(photos, "cat") == first
    first[0].path.unlink()
    picture(20).save(photos / "new.png")
    assert {match.path for match in model.search(photos, "cat")} == set(photos.iterdir())
    assert len(encoded) == 7


def test_the_cache_can_be_turned_off(model, photos, own_cache, monkeypatch):
    model.search(photos, "cat", cache=False)
    model.index(photos)
    monkeypatch.setenv("MIRAGE_NO_CACHE", "1")
    model.answer(photos, "Is there a cat?")
    assert not list(own_cache.iterdir())


def test_it_rebuilds_for_new_weights_and_spares_other_models(model, photos, encoded):
    model.search(photos, "cat")
    model.backbone.qformer.query_offsets.data += 0.5
    model.config = model.backbone.config  # as if a later release had come with these weights
    assert model.search(photos, "cat") == model.search(photos, "cat", cache=False)
    assert len(cached_indexes()) == 1
    model.backbone.name = "another"
    model.search(photos, "cat")
    assert [index.images for index in cached_indexes()] == [6, 6]


def test_it_mends_itself(model, photos):
    expected = model.search(photos, "cat")
    (index,) = cached_indexes()
    for file in (next((index.path / "shards").iterdir()), index.path / CATALOGUE_NAME):
        file.write_bytes(b"junk" * 999)
        assert model.search(photos, "cat") == expected


@pytest.mark.parametrize("mount_point", [False, True], ids=["gone", "empty"])
def test_an_unplugged_drives_photos_are_not_cited_but_their_tokens_wait(model, photos, tmp_path, encoded, mount_point):
    (photos / "drive").mkdir()
    for file in sorted(photos.glob("*.png"))[1:]:
        file.rename(photos / "drive" / file.name)
    model.search(photos, "cat")
    drive = (photos / "drive").rename(tmp_path / "drive")
    if mount_point:
        (photos / "drive").mkdir()
    for _ in range(2):
        answer = model.answer(photos, "Is there a cat?")
        assert ([match.path.name for match in answer.evidence], answer.considered) == (["0.png"], 1)
        assert "Left out 5 indexed images" in answer.notes[0]
    for number in range(10, 16):  # now the missing are a minority, and must still be kept
        picture(number).save(photos / f"{number}.png")
        model.search(photos, "cat")
    shutil.copytree(drive, photos / "drive", dirs_exist_ok=True)
    assert len(model.search(photos, "cat", k=20)) == len(encoded) == 12


def test_a_parent_a_subfolder_or_a_renamed_folder_borrows_its_tokens(model, photos, encoded):
    (photos / "trip").mkdir()
    picture(9).save(photos / "trip" / "9.png")
    model.search(photos / "trip", "cat")
    expected = [match.score for match in model.search(photos, "cat")]
    photos = photos.rename(photos.with_name("renamed"))
    assert [match.score for match in model.search(photos, "cat")] == expected
    assert len(model.search(photos / "trip", "cat")) == 1
    assert len(encoded) == 7


def test_a_cache_that_cannot_be_written_says_how_to_do_without(model, photos, monkeypatch):
    monkeypatch.setenv("MIRAGE_CACHE_DIR", str(photos / "0.png"))
    with pytest.raises(MirageError, match="--no-cache"):
        model.search(photos, "cat")


def test_a_cache_that_lost_its_catalogue_is_listed_and_rebuilt(model, photos):
    expected = model.search(photos, "dog")
    (cached,) = cached_indexes()
    (cached.path / CATALOGUE_NAME).unlink()
    assert [(one.path, one.images) for one in cached_indexes()] == [(cached.path, 0)]
    assert model.search(photos, "dog") == expected
