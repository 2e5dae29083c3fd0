"""An index that was stopped says what it lacks, in every view, until it is finished."""

import random
import shutil
from contextlib import suppress

import pytest

from mirage import Index, MirageError
from mirage.index import checksum, writer
from mirage.index.catalogue import Catalogue
from mirage.media import ocr
from mirage.media.folders import CATALOGUE_NAME
from tests.documents import FILLER, write_pdf, write_video
from tests.index.helpers import checked_paths, embed, update
from tests.index.test_damage import flip
from tests.tiny import picture


def stopping_after(count):
    def some(jobs):
        for number, result in enumerate(embed(jobs)):
            if number == count:
                raise KeyboardInterrupt
            yield result

    return some


@pytest.fixture
def stopped_in_ocr(model, photos, tmp_path, monkeypatch, with_ocr):
    texts = iter(["Corner Shop"])

    def read(*_):
        if (text := next(texts, None)) is None:
            raise KeyboardInterrupt
        return text

    monkeypatch.setattr(ocr, "read_text", read)
    with pytest.raises(KeyboardInterrupt):
        model.index(photos, tmp_path / "index", ocr=True)
    monkeypatch.setattr(ocr, "read_text", lambda *_: "Corner Shop")
    return tmp_path / "index"


def test_text_that_was_not_read_is_counted(model, photos, stopped_in_ocr, capsys):
    index = Index.open(stopped_in_ocr)
    assert "lacks the text of 5 pictures" in model.answer(index, "Is there a dog?").notes[0]
    model.search(index, "Corner Shop")
    assert "lacks the text of 5 pictures" in capsys.readouterr().err
    finished = model.index(photos, stopped_in_ocr, ocr=True)
    assert (finished.notes, Index.open(stopped_in_ocr).notes, finished.text(5)) == ([], [], "Corner Shop")


def test_adding_and_removing_do_not_pass_it_off_as_finished(model, photos, tmp_path, stopped_in_ocr):
    picture(9).save(new := tmp_path / "new.png")
    assert "text of 5" in model.index(new, stopped_in_ocr, add=True, ocr=False).notes[0]
    assert "text of 5" in model.index(new, stopped_in_ocr, remove=True).notes[0]
    assert not model.index(photos, stopped_in_ocr, ocr=False).notes


def test_a_picture_that_was_out_of_reach_is_read_later(model, photos, tmp_path, monkeypatch, with_ocr):
    monkeypatch.setattr(ocr, "read_text", lambda *_: "Corner Shop")
    model.index(photos, folder := tmp_path / "index", ocr=False)
    away = (photos / "0.png").rename(tmp_path / "away.png")
    model.index(photos / "1.png", folder, add=True, ocr=True)
    away.rename(photos / "0.png")
    assert model.index(photos, folder, ocr=True).text(0) == "Corner Shop"


def test_every_view_keeps_the_note(photos, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        update(photos, tmp_path / "index", stopping_after(4))
    index = Index.open(tmp_path / "index")
    for view in (index.subset([0]), index.subset("1.png").filter(folder=photos), index.filter(since="2020").subset([])):
        assert "lacks 2 files" in view.notes[0]


def test_a_flipped_bit_is_detected_and_mended(photos, tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)
    write_pdf(photos / "0.pdf", [FILLER])
    with pytest.raises(KeyboardInterrupt):
        update(photos, tmp_path / "stopped", stopping_after(5))

    def seen(folder):
        index = Index.open(folder)
        return list(index.store.listing), index.store.fingerprint, index.paths, index.notes

    expected, draw, detected = seen(tmp_path / "stopped"), random.Random(0), 0
    for _ in range(200):
        shutil.rmtree(folder := tmp_path / "index", ignore_errors=True)
        flip(shutil.copytree(tmp_path / "stopped", folder) / CATALOGUE_NAME, draw)
        try:
            now = seen(folder)
        except MirageError as error:
            detected += 1
            update(photos, folder, rebuild="Upgrade" in str(error))
            assert len(checked_paths(folder)) == 7
        else:
            assert now == expected
    assert detected > 100


def test_a_damaged_index_is_not_started_again_by_an_addition(model, photos, tmp_path):
    model.index(photos, folder := tmp_path / "index")
    (folder / CATALOGUE_NAME).write_bytes(b"junk" * 999)
    next(folder.glob("manifest-*")).unlink()
    with pytest.raises(MirageError, match=r"damaged.*mirage index"):
        model.index(photos / "0.png", folder, add=True)


@pytest.mark.parametrize("seed", range(3))
def test_the_running_checksum_is_always_that_of_the_whole(photos, tmp_path, monkeypatch, seed):
    draw, folder = random.Random(seed), tmp_path / "index"
    monkeypatch.setattr(writer, "COMMIT_SECONDS", 0)
    write_video(photos / "clip.mp4", [(picture(1), 2), (picture(2), 2)])  # whose times are whole numbers
    for step in range(12):
        chosen = draw.choice(sorted(photos.iterdir()))
        draw.choice([chosen.unlink, lambda old=chosen, n=step: old.rename(old.with_stem(f"moved{n}")), chosen.touch])()
        write_pdf(photos / f"{draw.randrange(5)}.pdf", [f"é {step} {FILLER}"] * draw.randint(1, 3))
        with suppress(KeyboardInterrupt):
            update(photos, folder, stopping_after(draw.randrange(6)), prune=True)
        catalogue = Catalogue(folder)
        assert checksum.stored(catalogue.db) == checksum.compute(catalogue.db)
        catalogue.close()
