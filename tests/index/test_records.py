import io
import json
import random
from datetime import date
from decimal import Decimal

import numpy as np
import pytest
from PIL import Image

from mirage import Index, MirageError
from mirage.index.columns import Columns
from mirage.media.decode import read_image
from tests.tagged import COLOSSEUM, photo
from tests.tiny import picture


def png(seed, size=(48, 36)):
    picture(seed, size).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def records(*seeds, **fields):
    return [{"image": png(seed), "id": f"sku-{seed}", **fields} for seed in seeds]


def ids(index):
    return [match.id for match in index.matches(range(len(index)), [0.0] * len(index))]


@pytest.mark.parametrize("stored", [True, False])
@pytest.mark.parametrize("streamed", [True, False])
def test_every_kind_of_image_is_encoded_as_its_file_would_be(model, photos, tmp_path, stored, streamed):
    files = sorted(photos.iterdir())
    with open(files[3], "rb") as file:
        images = [files[0], files[1].read_bytes(), io.BytesIO(files[2].read_bytes()), file, Image.open(files[4])]
        given = [
            {"image": image, "id": n, "shop": "Leeds"} for n, image in enumerate([*images, np.asarray(picture(5))])
        ]
        index = model.index(iter(given) if streamed else given, tmp_path / "index" if stored else None)
    index, reference = Index.open(tmp_path / "index") if stored else index, model.index(photos)
    assert (ids(index), index.paths) == ([*range(6)], [files[0], *[None] * 5])
    for row in range(6):
        assert (index.tokens(row) - reference.tokens(row)).abs().max() < 0.02
        assert read_image(index.original(row), min_side=99).size == picture(row).size
    (match,) = model.search(index, picture(2), k=1)
    assert (match.id, match.metadata, match.to_dict()["id"]) == (2, {"shop": "Leeds"}, 2)
    assert "data:image/jpeg" in model.answer(index, "What is the dog doing?", abstain=False, max_new_tokens=2).to_html()


def test_records_are_added_replaced_and_removed_by_id(model, tmp_path, encoded):
    folder = tmp_path / "index"
    model.index(records(0, 1, 2, shop="Leeds"), folder)
    changed = [{"image": png(1), "id": "sku-1", "shop": "York"}, {"image": png(9), "id": "sku-0"}, *records(3)]
    index = model.index(changed, folder, add=True)
    assert (ids(index), len(encoded)) == (["sku-0", "sku-1", "sku-2", "sku-3"], 5)
    assert (ids(index.filter(shop="York")), ids(index.filter(shop=None))) == (["sku-1"], ["sku-0", "sku-3"])
    assert index.original(0) == png(9)
    assert ids(model.index(["sku-1", {"id": "sku-3"}], folder, remove=True)) == ["sku-0", "sku-2"]
    left = b"".join(file.read_bytes() for file in folder.iterdir() if file.is_file())
    assert [gone in left for gone in (b"York", png(1)[40:90], png(0)[40:90], png(2)[40:90])] == [False] * 3 + [True]
    assert ids(model.index(records(2, 4), folder)) == ["sku-2", "sku-4"]
    assert (len(model.index([], folder, prune=True)), ids(model.index(records(1), folder, add=True))) == (0, ["sku-1"])


@pytest.mark.parametrize("streamed", [True, False])
def test_forgetting_add_loses_nothing(model, tmp_path, streamed):
    model.index(records(0, 1, 2), tmp_path / "index")
    with pytest.raises(MirageError, match="add=True"):
        model.index(iter(records(3)) if streamed else records(3), tmp_path / "index")
    assert sorted(ids(Index.open(tmp_path / "index"))) == [f"sku-{n}" for n in range(3 + streamed)]


def test_a_stream_that_breaks_leaves_an_index_that_says_so_and_goes_on(model, tmp_path, encoded):
    def breaking():
        yield from records(*range(40))
        raise ConnectionError

    with pytest.raises(MirageError, match="broke off: ConnectionError"):
        model.index(breaking(), tmp_path / "index")
    assert len(model.index(records(99), tmp_path / "index", add=True)) == 41
    assert "unfinished" in Index.open(tmp_path / "index").notes[0]
    encoded.clear()
    assert (model.index(iter(records(*range(40), 99)), tmp_path / "index").notes, len(encoded)) == ([], 0)


def test_a_stream_may_reuse_its_picture(model, tmp_path):
    def reusing(array=np.zeros((36, 48, 3), np.uint8)):  # noqa: B008
        for seed in range(3):
            array[:] = np.asarray(picture(seed, (48, 36)))
            yield {"image": array, "id": seed}

    index, reference = model.index(reusing(), tmp_path / "index"), model.index(records(0, 1, 2))
    assert all((index.tokens(row) - reference.tokens(row)).abs().max() < 0.02 for row in range(3))


def test_names_and_values_are_never_syntax(model, tmp_path):
    name, value = "x'; DROP TABLE files; --", '" OR 1=1 %_\\\0\ud83d'
    fields = {name: value, "self": 1, "folder": "a", "rating": 4.5, "sold": date(2024, 6, 30), "price": Decimal("1.10")}
    given = [*records(0, **fields, sizes=np.array([1, 2]), more={"a": [None]}), *records(1, **{name: "%"})]
    index = model.index([*given, {"image": png(2), "id": "../\0", "self": True}], tmp_path / "index")
    for wanted in [*fields.items(), ("sizes", 2.0), ("rating", lambda stars: stars > 4), ("more", {"a": [None]})]:
        assert ids(index.filter(**dict([wanted]))) == ["sku-0"], wanted
    assert ids(index.filter(id=["../\0", "sku-1"])) == ["sku-1", "../\0"]
    assert index.matches([0], [0.0])[0].metadata[name] == value


def test_a_records_image_keeps_its_own_facts_and_a_damaged_one_is_named(model, tmp_path):
    content = photo(tmp_path / "a.jpg", at=COLOSSEUM, taken="2019:05:01 10:00:00").read_bytes()
    given = [
        {"image": content, "id": "a"},
        {"image": content[:400], "id": "b"},
        {"image": tmp_path / "no.jpg", "id": 3},
    ]
    for index in (model.index(given), model.index(given, tmp_path / "index")):
        assert ids(index.filter(place="Rome", since="2019")) == ["a"]
        assert [one.reason.split(":")[0] for one in index.skipped] == ['record "b"', "record 3"]


@pytest.mark.parametrize(
    ("given", "options", "cause"),
    [
        ([*records(5), *records(5)], {}, "both have the id 'sku-5'"),
        ([{"picture": b"x"}], {}, "no 'image'"),
        ([{"image": b"x", "id": 1.5}], {}, "text or a whole number"),
        ([{"image": b"x", "f": object()}], {}, "field 'f' holds"),
        ([{"image": b"x", "f": "x" * 70_000}], {}, "Leave out 'f'"),
        ([{"image": "https://example.invalid/a.jpg"}], {}, "not fetched"),
        ([{"image": io.StringIO("a")}], {}, "'rb' mode"),
        ([*records(5), picture(0)], {}, "not both records"),
        ([{"image": png(5)}], {"add": True}, "has no id"),
        (["sku-0", "sku-9"], {"remove": True}, "'sku-9', so nothing was removed"),
        ([__file__], {"add": True}, "holds records"),
    ],
)
def test_what_is_refused_changes_nothing(model, tmp_path, given, options, cause):
    model.index(records(0, 1), tmp_path / "index")
    with pytest.raises(MirageError, match=cause):
        model.index(given, tmp_path / "index", **options)
    assert (ids(index := Index.open(tmp_path / "index")), index.notes) == (["sku-0", "sku-1"], [])


def test_records_do_not_go_into_a_folders_index(model, photos, tmp_path):
    model.index(photos, tmp_path / "index")
    with pytest.raises(MirageError, match="an index of their own"):
        model.index(records(0), tmp_path / "index", prune=True)


def test_a_damaged_catalogue_is_mended_with_its_records(model, tmp_path, encoded):
    model.index(records(0, 1, shop="Leeds"), tmp_path / "index")
    (tmp_path / "index" / "mirage-index.sqlite").write_bytes(b"junk" * 999)
    (tmp_path / "index" / "pictures.sqlite").write_bytes(b"junk" * 999)
    index = model.index(records(0, 1, shop="Leeds"), tmp_path / "index")
    assert (ids(index.filter(shop="Leeds")), len(encoded), index.original(1)) == (["sku-0", "sku-1"], 2, png(1))


@pytest.mark.parametrize("streamed", [True, False])
def test_a_hugging_face_data_set(model, photos, tmp_path, streamed):
    datasets = pytest.importorskip("datasets")
    images = [{"bytes": png(0), "path": None}, str(photos / "1.png"), {"bytes": b"junk", "path": None}, None]
    data = datasets.Dataset.from_dict({"label": [0, 1, 0, 1], "n": [*"abcd"]})
    features = datasets.Features({"img": datasets.Image(), **data.features})
    data = datasets.Dataset.from_dict({"img": images, **data.to_dict()}, features).with_format("torch")
    index = model.index(data.to_iterable_dataset() if streamed else data, tmp_path / "index")
    assert (ids(index), len(index.skipped)) == ([0, 1], 2)
    assert index.filter(label=1).matches([0], [0.0])[0].metadata == {"label": 1, "n": "b"}
    with pytest.raises(MirageError, match=r"data\['train'\]"):
        model.index(datasets.DatasetDict(train=data))


def test_columns_select_what_a_plain_loop_does():
    rng, values = random.Random(0), [None, True, 0, 1, 2.5, "1", "", "a,", "é", [], [1, "1"], ["a,", 2.5]]
    objects = [{name: rng.choice(values) for name in rng.sample("abc", rng.randrange(4))} for _ in range(300)]
    columns = Columns.of(map(json.dumps, objects))
    assert [columns[entry] for entry in range(300)] == objects
    for name in "abcd":
        held = [own if isinstance(own := one.get(name), list) else [own] for one in objects]
        for value in values[1:9]:
            expected = [any(one == value and type(one) is type(value) for one in own) for own in held]
            assert columns.equal_to(name, [value]).tolist() == expected


def test_a_failed_download_replaces_nothing_and_an_empty_stream_adds_nothing(model, tmp_path):
    model.index(records(0, 1), tmp_path / "index")
    index = model.index([{"image": b"junk", "id": f"sku-{n}"} for n in (0, 1)], tmp_path / "index")
    assert (ids(index), len(index.skipped), index.original(1)) == (["sku-0", "sku-1"], 2, png(1))
    assert len(model.index(iter([]), tmp_path / "index", add=True)) == 2
