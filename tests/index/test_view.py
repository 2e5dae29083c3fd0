from datetime import date, datetime

import numpy as np
import pytest
from PIL import Image

from mirage import MirageError
from tests.tiny import picture

DATED = {
    "home/a.jpg": "2023:12:31 23:59:59",
    "trip/b.jpg": "2024:02:29 00:00:00",
    "trip/c.jpg": "2024:06:30 23:00:00",
    "trip/d.jpg": None,
    "trips/e.jpg": "2025:01:01 00:00:00",
}


@pytest.fixture(params=["on disk", "in memory"])
def index(request, model, tmp_path):
    for seed, (name, taken) in enumerate(DATED.items()):
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        exif = Image.Exif()
        exif.update({0x8769: {36867: taken}} if taken else {})
        picture(seed).save(tmp_path / "photos" / name, exif=exif)
    return model.index(tmp_path / "photos", tmp_path / "index" if request.param == "on disk" else None)


def stems(index):
    return "".join(path.stem for path in index.paths)


def test_a_subset_keeps_the_order_given_and_the_scores(model, index, encoded):
    whole = {match.path: match.score for match in model.search(index, "cat")}
    view = index.subset([np.int64(4), "trip/b.jpg", index.paths[0], -1, 2])
    assert (stems(view), stems(view.subset([2, 1]))) == ("ebaec", "ab")
    for match in model.search(view, "cat"):
        assert view.paths[match.position] == match.path
        assert match.score == pytest.approx(whole[match.path], abs=1e-6)
    assert not encoded


def test_what_is_not_in_the_index_is_named(model, index):
    for item in (5, "trip/z.jpg", 1.0, True):
        with pytest.raises(MirageError, match=str(item)):
            index.subset([item])
    with pytest.raises(MirageError, match="no images"):
        model.search(index.subset([]), "cat")


def test_filters(index, tmp_path):
    cases = [
        ({"folder": "trip"}, "bcd"),
        ({"folder": tmp_path / "photos" / "trips"}, "e"),
        ({"since": "2024", "until": 2024}, "bc"),
        ({"until": "2024-02"}, "ab"),
        ({"until": date(2024, 6, 30), "since": "2024/3"}, "c"),
        ({"since": datetime(2024, 6, 30, 23, 0, 1)}, "e"),
        ({"folder": "trip/", "until": "2024-06-30T22:00"}, "b"),
    ]
    assert [stems(index.filter(**options)) for options, _ in cases] == [expected for _, expected in cases]
    assert index.filter(since="2000").notes == ["The date filter left out 1 image with no date."]
    for options in ({"since": "01/02/2024"}, {"until": "2023-02-29"}, {"since": "2025", "until": "2024"}):
        with pytest.raises(MirageError, match=next(iter(options.values()))):
            index.filter(**options)


@pytest.mark.parametrize(("stored", "typed"), [("Zu\u0308rich", "Z\u00fcrich"), ("Z\u00fcrich", "Zu\u0308rich")])
def test_a_name_matches_however_its_accents_are_encoded(model, tmp_path, stored, typed):
    for name in (stored, "Bern"):
        (tmp_path / "trips" / name).mkdir(parents=True)
        picture(len(name)).save(tmp_path / "trips" / name / "a.png")
    index, expected = model.index(tmp_path / "trips"), [tmp_path / "trips" / stored / "a.png"]
    assert index.filter(folder=typed).paths == index.subset([f"{typed}/a.png"]).paths == expected


def test_a_search_tells_of_matches_whose_files_have_gone_or_changed(model, photos, tmp_path, capsys):
    index = model.index(photos, tmp_path / "index")
    (photos / "0.png").unlink()
    picture(99).save(photos / "1.png")
    assert len(model.search(index, "dog")) == 6
    said = capsys.readouterr().err
    assert ("0.png: no such file" in said, "1.png: changed since" in said) == (True, True)
