import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mirage import MirageError
from mirage.media.folders import list_images, natural_key
from mirage.media.inputs import gather
from tests.tiny import picture


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"x")


def listed(folder):
    return [os.path.relpath(path, folder) for path in list_images(str(folder)).paths]


def test_order_is_natural_and_namesakes_are_all_listed(tmp_path):
    names = ["a/IMG_1.JPG", "a/IMG_1.png", "a b/x.jfif", "B/IMG_1.JPG", "frame_2.png", "frame_10.png", "z [1].jpeg"]
    make(tmp_path, *reversed(names))
    assert listed(tmp_path) == names


@settings(derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 10**20), st.integers(0, 99)), unique=True), st.integers(0, 6))
def test_numbers_sort_by_value(pairs, width):
    names = {f"day{day}/shot{shot:0{width}}.jpg": (day, shot) for day, shot in pairs}
    assert [names[name] for name in sorted(names, key=natural_key)] == sorted(pairs)


def test_clutter_is_ignored_and_the_rest_is_counted(tmp_path):
    make(tmp_path, "a.JPG", "._a.JPG", ".DS_Store", "Thumbs.db", "@eaDir/a.jpg", "a.xmp", ".thumbnails/b.png")
    make(
        tmp_path, "a.MOV", "b.mp4", "a.CR2", "c.nef", "notes.txt", "LICENSE", "index/mirage-index.sqlite", "index/c.png"
    )
    picture(0).save(tmp_path / "scan", "PNG")
    assert listed(tmp_path) == ["a.JPG", "a.MOV", "b.mp4", "c.nef", "scan"]  # a.CR2 is the same photo as a.JPG
    assert gather(tmp_path).notes == ["Left out as unsupported: 2 other files."]


def test_bins_snapshots_and_sidecars_are_ignored_and_their_namesakes_are_not(tmp_path):
    bins = ["#snapshot", "#Recycle", "@Recycle", "@Recently-Snapshot", "~snapshot", "$RECYCLE.BIN", "RECYCLER"]
    bins += ["@GMT-2024.01.01-00.00.00", "@sharesnap", "Network Recycle Bin 1", "lost+found", "My Previews.lrdata"]
    own = ["#1 hits", "@home", "Recycled", "snapshot", "Snapshots"]
    make(tmp_path, *(f"{name}/2020/a.jpg" for name in bins + own), "a.jpg.supplemental-metadata.json", "a.JPG.XMP")
    assert (listed(tmp_path), gather(tmp_path).notes) == ([f"{name}/2020/a.jpg" for name in own], [])
    assert listed(tmp_path / "#snapshot") == ["2020/a.jpg"]  # asked for by name


def test_links_are_followed_without_loops_or_duplicates(tmp_path):
    make(tmp_path, "in/real/a.jpg", "elsewhere/b.jpg", "neighbour/c.jpg")
    links = {"alias": "real", "real/up": "..", "top": "..", "far": "../elsewhere", "a.jpg": "real/a.jpg"}
    links |= {"b.jpg": "../elsewhere/b.jpg", "dangling.jpg": "nowhere", "self.jpg": "self.jpg"}
    for name, target in links.items():
        (tmp_path / "in" / name).symlink_to(target)
    assert listed(tmp_path / "in") == ["dangling.jpg", "far/b.jpg", "real/a.jpg", "self.jpg"]


def test_rglob_gives_each_file_once(tmp_path):
    make(tmp_path, "a.jpg", "b/c.jpg", "b/d/e.jpg")
    for reverse in (False, True):
        assert sorted(gather(sorted(tmp_path.rglob("*"), reverse=reverse))) == list_images(str(tmp_path)).paths
    assert gather([tmp_path / "a.jpg"] * 2).total == 2


def test_a_folder_that_cannot_be_listed_is_reported(model, photos, monkeypatch):
    (photos / "closed").mkdir()
    scandir = os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: scandir("/nowhere" if path == str(photos / "closed") else path))
    assert [(file.path.name, file.reason) for file in model.index(photos).skipped] == [
        ("closed", "a folder that cannot be listed")
    ]


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ("/no/such/folder", "does not exist"),
        ("", "does not exist"),
        (None, "not NoneType"),
        ("https://example.invalid/a.jpg", "not fetched"),
        ([3], "Image 0 is a int"),
        (np.full((8, 8, 3), 200.0), "float64 values from 200"),
        ([np.zeros((2, 8, 8), np.uint8)], r"shape \(2, 8, 8\)"),
    ],
)
def test_what_is_not_images_is_refused(images, message):
    with pytest.raises(MirageError, match=message):
        gather(images)
