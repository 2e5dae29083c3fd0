"""An index keeps up with what the files say, and encodes nothing for it."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import astuple
from pathlib import Path

import pytest

from mirage import Index, MirageError
from mirage.index import refreshing, writer
from mirage.index.cache import cached_indexes
from mirage.index.catalogue import Catalogue
from tests.documents import FILLER, write_pdf
from tests.index.helpers import checked_paths, update
from tests.tagged import BELEM, COLOSSEUM, EIFFEL, PARIS_TEXAS, SINTRA, UFFIZI, photo, xmp


@pytest.fixture
def trips(tmp_path):
    folder = tmp_path / "trips"
    photo(folder / "0.jpg", 0, at=COLOSSEUM, keywords=["Biscuit"], people=["Anna Rossi"], xmp_Rating=5)
    photo(folder / "1.jpg", 1, at=UFFIZI, taken="2019:05:01 10:00:00", camera=("Apple", "iPhone 6"), xmp_Rating=3)
    photo(folder / "2.jpg", 2, at=EIFFEL, keywords=["biscuit tin"], caption="Tea in the rain")
    photo(folder / "3.jpg", 3, at=PARIS_TEXAS)
    photo(folder / "4.jpg", 4, at=BELEM)
    photo(folder / "5.jpg", 5, at=SINTRA)
    photo(folder / "6.jpg", 6, photoshop_City="Roma", photoshop_Country="Italia")
    photo(folder / "7.jpg", 7)
    return folder


def stems(index):
    return "".join(path.stem for path in index.paths)


@pytest.mark.parametrize("stored", [True, False])
def test_filters(model, trips, tmp_path, stored):
    model.index(trips, tmp_path / "index")
    index = Index.open(tmp_path / "index") if stored else model.index(trips)
    for wanted, passing in [
        ({"place": "Italy"}, "016"),
        ({"place": "toscana"}, "1"),
        ({"place": "Rome"}, "06"),
        ({"place": "Paris"}, "23"),
        ({"place": "Paris, Texas"}, "3"),
        ({"place": "Lisboa"}, "4"),
        ({"place": ["Sintra", "France"]}, "25"),
        ({"place": "Europe"}, "012456"),
        ({"place": "Japan"}, ""),
        ({"place": [None]}, "7"),
        ({"place": None}, "01234567"),
        ({"keyword": "biscuit"}, "0"),
        ({"person": "anna rossi", "place": "Italy"}, "0"),
        ({"caption": "rain"}, "2"),
        ({"camera": "iPhone", "since": "2019"}, "1"),
        ({"rating": 3}, "1"),
        ({"rating": 0, "place": "Italy"}, "6"),
        ({"favourite": True}, "0"),
        ({"rating": lambda stars: stars >= 3}, "01"),
    ]:
        assert stems(index.filter(**wanted)) == passing, wanted
    assert index.filter(place="Italy").notes == ["This says nothing of 1 file with no position."]
    assert index.matches([0], [1.0])[0].metadata.items() >= {"place": "Rome, Lazio, Italy", "rating": 5}.items()
    for wanted, cause in [({"place": "Itlay"}, "no town"), ({"keywords": "a"}, "'keyword'"), ({"person": 3}, "a name")]:
        with pytest.raises(MirageError, match=cause):
            index.filter(**wanted)


@pytest.mark.parametrize("automatic", [True, False])
def test_edited_tags_and_sidecars_are_noticed_and_only_other_pixels_are_encoded(
    model, trips, tmp_path, encoded, automatic
):
    def again():
        encoded.clear()
        if not automatic:
            return model.index(trips, tmp_path / "index")
        model.search(trips, "dog")
        return Index.open(cached_indexes()[0].path)

    tokens = again().tokens(7)
    photo(trips / "7.jpg", 7, at=EIFFEL, keywords=["new"])
    (trips / "3.xmp").write_bytes(xmp(["new"]))
    (trips / "4.jpg").rename(trips / "IMG-20210314-WA0001.jpg")
    index = again()
    assert (stems(index.filter(keyword="new")), encoded) == ("37", [])
    assert (index.subset("7.jpg").tokens(0) == tokens).all()
    assert stems(index.filter(since="2021")) == "IMG-20210314-WA0001"
    (trips / "3.xmp").unlink()
    photo(trips / "7.jpg", 8)
    assert (stems(again().filter(keyword="new")), len(encoded)) == ("", 1)
    assert not any(b"new" in file.read_bytes() for file in index.store.folder.glob("m*"))


def test_add_notices_a_new_sidecar(model, trips, tmp_path):
    model.index(trips, tmp_path / "index")
    (trips / "3.xmp").write_bytes(xmp(["new"]))
    assert stems(model.index(trips / "3.jpg", tmp_path / "index", add=True).filter(keyword="new")) == "3"


def test_photos_from_an_earlier_format_can_be_retagged_once_it_has_been_updated(model, trips, tmp_path, encoded):
    model.index(trips, tmp_path / "index")
    with closing(Catalogue(tmp_path / "index")) as catalogue, catalogue.transaction() as db:
        db.execute("UPDATE contents SET digest = NULL")
    model.index(trips, tmp_path / "index")
    photo(trips / "7.jpg", 7, keywords=["new"])
    assert (stems(model.index(trips, tmp_path / "index").filter(keyword="new")), len(encoded)) == ("7", 8)


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("stopped_after", [0, 1, 2])
def test_a_stopped_upgrade_loses_nothing(tmp_path, monkeypatch, version, stopped_after):
    home = shutil.copytree(Path(__file__).parent / "formats" / f"v{version}", tmp_path / "home")
    (home / "photos" / "a.xmp").write_bytes(xmp(["kept"]))
    before, put, calls = Index.open(home / "index"), Catalogue.put_facts, []

    def stopping(catalogue, rows):
        if (rows := list(rows)) and calls.append(rows) is None and len(calls) > stopped_after:
            raise KeyboardInterrupt
        put(catalogue, rows)

    with monkeypatch.context() as patched:
        patched.setattr(refreshing, "_PER_COMMIT", 1)
        patched.setattr(writer, "COMMIT_SECONDS", 0)
        patched.setattr(Catalogue, "put_facts", stopping)
        with pytest.raises(KeyboardInterrupt):
            update(home / "photos", home / "index")
    stopped = Index.open(home / "index")
    assert (checked_paths(home / "index"), stopped.dates()) == (before.paths, before.dates())
    for index in (before, stopped):
        with pytest.raises(MirageError, match="have not been read yet"):
            index.filter(keyword="kept")
    assert astuple(update(home / "photos", home / "index"))[::2] == (0, 0)
    assert stems(Index.open(home / "index").filter(keyword="kept")) == "a"


def test_altered_facts_are_noticed_and_mended(trips, tmp_path):
    update(trips, tmp_path / "index")
    with closing(sqlite3.connect(tmp_path / "index" / "mirage-index.sqlite")) as db, db:
        db.execute("UPDATE facts SET tags = '{}'")
    assert update(trips, tmp_path / "index").encoded == 0
    assert stems(Index.open(tmp_path / "index").filter(place="Italy")) == "016"


def test_an_index_of_ones_own_takes_what_the_automatic_cache_has_encoded(model, trips, tmp_path, encoded):
    model.search(trips, "dog")
    assert (len(model.index(trips, tmp_path / "index")), len(encoded)) == (8, 8)


def test_pages_from_an_earlier_format_get_their_own_text_and_keep_what_ocr_read(tmp_path):
    (tmp_path / "papers").mkdir()
    write_pdf(tmp_path / "papers" / "a.pdf", [f"Typed {FILLER}", "Page 2", ""])
    update(tmp_path / "papers", tmp_path / "index")
    with closing(Catalogue(tmp_path / "index")) as catalogue, catalogue.transaction() as db:
        db.execute("UPDATE contents SET digest = NULL, text = iif(page = 1, 'junk', 'Scanned words')")
    assert update(tmp_path / "papers", tmp_path / "index").encoded == 0
    index = Index.open(tmp_path / "index")
    assert [index.text(row) for row in range(3)] == [f"Typed {FILLER}", "Scanned words\nPage 2", "Scanned words"]
