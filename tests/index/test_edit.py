import shutil

import pytest

from mirage import Index, MirageError
from mirage.cli import main
from tests.tiny import picture


def names(index):
    return "".join(path.stem for path in index.paths)


def test_files_are_added_and_removed_one_at_a_time(model, photos, tmp_path, encoded):
    model.index(photos, folder := tmp_path / "index")
    picture(50).save(other := tmp_path / "x.png")
    picture(51).save(photos / "2.png")
    (photos / "4.png").unlink()  # not named, so it stays
    with pytest.raises(MirageError, match="add=True"):
        model.index(other, folder)
    encoded.clear()
    assert names(model.index([other, photos / "2.png", photos / "3.png"], folder, add=True)) == "012345x"
    assert len(encoded) == 2
    assert names(model.index(["4.png", other], folder, remove=True)) == names(Index.open(folder)) == "01235"
    assert (other.exists(), Index.open(folder).notes) == (True, [])
    with pytest.raises(MirageError, match=r"7\.png is not in the index.*nothing was removed"):
        model.index(["0.png", "7.png"], folder, remove=True)
    assert len(Index.open(folder)) == 5


def test_a_folder_is_removed_without_a_model(model, photos, tmp_path, capsys):
    shutil.copytree(photos, photos / "trip")
    shutil.copy(photos / "0.png", photos / "trip2.png")
    model.index(photos, folder := tmp_path / "index")
    assert main(["index", str(photos / "trip"), "--out", str(folder), "--remove", "--model", "none"]) == 0
    assert "7 images" in capsys.readouterr().out


def test_adding_to_an_unfinished_index_leaves_it_unfinished(model, photos, tmp_path):
    def stop(done, _):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model.index(photos, folder := tmp_path / "index", progress=stop)
    picture(50).save(other := tmp_path / "x.png")
    for index in (model.index(other, folder, add=True), model.index(other, folder, remove=True), Index.open(folder)):
        assert "lacks 4 files" in index.notes[0]


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        (None, {"add": True}, "Give its folder"),
        ("index", {"add": True, "prune": True}, "only the files given"),
        ("index", {"remove": True}, "no index"),
        ("index", {"progress": True}, "function"),
    ],
)
def test_bad_options_are_refused(model, photos, tmp_path, path, options, message):
    with pytest.raises(MirageError, match=message):
        model.index(photos, path and tmp_path / path, **options)
    assert not (tmp_path / "index").exists()


@pytest.mark.parametrize("path", ["index", None])
def test_progress_is_reported(model, photos, tmp_path, path):
    (photos / "broken.jpg").write_bytes(b"no image")
    told = []
    model.index(photos, path and tmp_path / path, progress=lambda *step: told.append(step))
    assert told == [(done, 7) for done in range(1, 8)]


@pytest.mark.parametrize("cache", [True, False])
def test_copies_are_one_match_that_lists_them(model, photos, cache):
    best, *others = model.search(photos, "dog", 3, cache=cache)
    copies = {shutil.copy(best.path, photos / f"copy{number}.png") for number in range(3)}
    matches = model.search(photos, "dog", 3, cache=cache)
    assert [match.path for match in matches] == [match.path for match in (best, *others)]
    assert (set(matches[0].copies), matches[1].copies) == (copies, ())
    evidence = model.answer(photos, "What is the dog doing?", abstain=False, max_new_tokens=1, cache=cache).evidence
    assert not copies & {match.path for match in evidence}
