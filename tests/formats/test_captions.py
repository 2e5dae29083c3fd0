import json
import math
import tarfile
from pathlib import Path

import pytest
import webdataset
from pycocotools.coco import COCO

from mirage.errors import InputError, NotFoundError
from mirage.formats.captions import CaptionMix, Source, read_captions
from mirage.formats.examples import Caption


def write_shard(path, numbers):
    with path.open("wb") as file, webdataset.TarWriter(file, encoder=False) as writer:
        for number in numbers:
            image = {("jpg", "png")[number % 2]: bytes([number]) * 300 * number}
            sample = {"__key__": f"v1.0/{'long' * 30}{number}", "txt": f"café {number}".encode(), "pyd": b"?"}
            writer.write(sample | image)
        writer.write({"__key__": "uncaptioned", "jpg": b"x", "seg.txt": b"not a caption"})


@pytest.fixture
def shards(tmp_path):
    write_shard(tmp_path / "09.tar", [1, 2, 3])
    write_shard(tmp_path / "10.tar", [4, 5])
    (tmp_path / "list.txt").write_bytes(f"09.tar \r\n\r\n{tmp_path}/{{10..10}}.tar\r\n".encode("utf-16"))
    return tmp_path


@pytest.mark.parametrize("name", ["", "{09..10}.tar", "list.txt"])
def test_shards_read_by_position_as_webdataset_streams_them(shards, name):
    streamed = webdataset.WebDataset([str(shards / "09.tar"), str(shards / "10.tar")], shardshuffle=False)
    expected = [Caption(each.get("jpg") or each["png"], each["txt"].decode()) for each in streamed if "txt" in each]
    captions = read_captions(shards / name)
    assert len(captions) == 5
    assert list(captions) == expected
    assert captions[-2] == expected[3]


def test_a_shard_is_listed_once_until_it_changes(shards, monkeypatch):
    read_captions(shards)
    with monkeypatch.context() as patch:
        patch.delattr(tarfile, "open")
        assert read_captions(shards)[4].text == "café 5"
    write_shard(shards / "10.tar", range(6, 12))
    assert read_captions(shards)[4].text == "café 7"


def test_only_whole_local_shards_are_read(shards):
    with pytest.raises(InputError, match="local files"):
        read_captions(Path(f"pipe:cat {shards}/09.tar"))
    with pytest.raises(NotFoundError, match=r"11\.tar"):
        read_captions(shards / "{09..11}.tar")
    data = (shards / "09.tar").read_bytes()
    (shards / "09.tar").write_bytes(data[: data.index(b"\3" * 900) + 10])
    with pytest.raises(InputError, match="download it again"):
        read_captions(shards)


def test_coco_captions_agree_with_pycocotools(coco):
    path, folder = coco / "annotations" / "captions_train2017.json", coco / "train2017"
    labels = COCO(path)
    expected = [(folder / labels.imgs[a["image_id"]]["file_name"], a["caption"].split()) for a in labels.anns.values()]
    assert len(expected) > 1000
    assert [(caption.image, caption.text.split(" ")) for caption in read_captions(path, folder)] == expected


@pytest.mark.parametrize("lines", [False, True])
def test_a_conversation_gives_its_first_answer_as_the_caption(tmp_path, lines):
    talk = [{"from": "human", "value": "<image>\nDescribe."}, {"from": "gpt", "value": "A dog."}]
    entries = [{"image": "a.jpg", "conversations": talk}, {"conversations": talk}]
    (tmp_path / "data.json").write_text("\n".join(map(json.dumps, entries if lines else [entries])))
    assert read_captions(tmp_path / "data.json", tmp_path) == [Caption(tmp_path / "a.jpg", "A dog.")]
    with pytest.raises(InputError, match="Give the folder"):
        read_captions(tmp_path / "data.json")


WEB, GOOD = ([Caption(bytes([number]), text) for number in range(20)] for text in ("web", "good"))


def test_the_mix_anneals_linearly():
    drawn = list(CaptionMix([Source(WEB, 2, final_weight=0), Source(GOOD, 0, final_weight=2)], 4000))
    shares = [sum(each.text == "good" for each in drawn[start : start + 1000]) / 1000 for start in range(0, 4000, 1000)]
    assert shares == pytest.approx([1 / 8, 3 / 8, 5 / 8, 7 / 8], abs=0.05)
    assert set(drawn) == {*WEB, *GOOD}


def test_a_draw_depends_on_seed_and_position_alone():
    sources = [Source(WEB), Source(GOOD, 3)]
    drawn, resumed = list(CaptionMix(sources, 50, seed=1)), CaptionMix(sources, 50, seed=1)
    assert [resumed[position] for position in range(49, 20, -1)] == drawn[:20:-1]
    assert list(CaptionMix(sources, 50, seed=2)) != drawn


@pytest.mark.parametrize("sources", [[], [Source([])], [Source(WEB, -1)], [Source(WEB, 1, 0)], [Source(WEB, math.nan)]])
def test_a_mix_that_cannot_be_drawn_from_is_refused(sources):
    with pytest.raises(InputError):
        CaptionMix(sources, 10)
