import json

import numpy as np
import pytest
from PIL import Image

import mmred_env
from mirage.cli import main
from mmred_env import PEOPLE, MMReDError, load, published_test_set, save


@pytest.fixture(scope="module")
def samples():
    return published_test_set([1, 4])[::50]


def fields(sample):
    return {name: getattr(sample, name) for name in ("qid", "seq_len", "qtype", "atype", "question", "answer")}


@pytest.mark.parametrize(("name", "builder"), [("set.jsonl", "json"), ("set.parquet", "parquet")])
def test_what_we_write_loads_here_and_in_datasets(samples, tmp_path, name, builder):
    import datasets

    save(samples, tmp_path / name)
    assert load(tmp_path / name) == samples
    rows = getattr(datasets.Dataset, f"from_{builder}")(str(tmp_path / name), cache_dir=tmp_path / "cache")
    assert load(rows) == samples


def test_reads_the_authors_second_generator(golden):
    loaded = load(golden / "authors-sample.json")
    records = json.loads((golden / "authors-sample.json").read_text())
    assert [fields(sample) for sample in loaded] == [{key: row[key] for key in fields(loaded[0])} for row in records]
    assert [state.rooms() for state in loaded[-1].states] == [step["rooms"] for step in records[-1]["sequence"]]
    assert {sample.wording for sample in loaded} == {2}


def test_reads_the_authors_first_generator(samples, tmp_path):
    for length in (1, 4):
        (folder := tmp_path / f"len_{length}" / "sequences").mkdir(parents=True)
        rows = []
        for sample in (sample for sample in samples if sample.seq_len == length):
            table = [",".join(reversed(row)) for row in (PEOPLE, *sample.states)]
            (folder / f"seq_{sample.qid}.csv").write_text("\r\n".join(table) + "\r\n\r\n", encoding="utf-8-sig")
            rows.append(fields(sample) | {"sequence": f"sequences/seq_{sample.qid}.csv"})
        (folder.parent / "questions.json").write_text(json.dumps(rows))
    assert load(tmp_path) == samples


@pytest.mark.parametrize("question_first", [False, True])
def test_reads_hub_rows(samples, question_first):
    assert (
        load(fields(s) | {"question": s.as_text(question_first), "answer": str(s.answer)} for s in samples) == samples
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_reads_a_file_saved_on_windows(samples, tmp_path, encoding):
    save(samples, path := tmp_path / "set.jsonl")
    path.write_text(f"\n{path.read_text()}\n\n", encoding=encoding, newline="\r\n")
    assert load(path) == samples


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-20], "not JSON"),
        (lambda text: "", "no questions"),
        (lambda text: "PAR1" + text, "damaged Parquet"),
        (lambda text: "[1]", "record 1: A record needs"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "Upgrade"),
        (lambda text: text.replace('"seq_len": 4', '"seq_len": 5'), "record 25: seq_len is 5"),
        (lambda text: text.replace('"answer": "Bedroom"', '"answer": "Mary"'), "is a room, not 'Mary'"),
        (lambda text: text.replace('["Daniel"]', '["?"]'), "exactly once"),
    ],
)
def test_a_bad_file_names_the_fault(samples, tmp_path, damage, message):
    save(samples, path := tmp_path / "set.jsonl")
    path.write_text(damage(path.read_text()))
    with pytest.raises(MMReDError, match=message):
        load(path)


def test_a_step_may_be_written_with_a_leading_zero(samples):
    sample = next(sample for sample in samples if sample.qtype == "n_empty")
    [read] = load([fields(sample) | {"question": sample.as_text().replace("step 1?", "step 01?")}])
    assert read.params == sample.params


def test_a_failed_write_keeps_the_old_file(samples, tmp_path):
    save(samples, path := tmp_path / "set.jsonl")
    with pytest.raises(AttributeError):
        save([samples[0], None], path)
    assert load(path) == samples
    assert list(tmp_path.iterdir()) == [path]


def test_a_frame_matches_the_authors_and_no_other_step_does(golden):
    theirs = np.array(Image.open(golden / "frame.png").convert("RGB"), dtype=int)
    frames = load(golden / "authors-sample.json")[97].frames()
    differing = [(abs(np.array(frame) - theirs).max(axis=2) > 128).sum() for frame in frames]
    assert differing[2] < 0.005 * 512 * 512
    assert sorted(differing)[1] > differing[2] + 500


def test_every_person_shows_in_their_room():
    colours = [(0, 0, 255), (255, 0, 0), (0, 255, 0), (255, 255, 0), (128, 0, 128)]
    for shift in range(6):
        places = [(person // 2 + shift) % 6 for person in range(5)]
        pixels = np.array(mmred_env.render([mmred_env.ROOMS[place] for place in places], 256))
        for colour, place in zip(colours, places, strict=True):
            rows, columns = np.nonzero((pixels == colour).all(axis=2))
            assert len(rows) > 300
            assert set(rows // 243 * 3 + columns // 171) == {place}


def test_the_commands_generate_and_render(tmp_path, capsys):
    data = str(tmp_path / "new" / "set.jsonl")
    assert main(["mmred", "generate", "--lengths", "3", "--tasks", "first_app", "--per-task", "6", "--out", data]) == 0
    assert "16.7% at N=3" in capsys.readouterr().out
    sample = load(data)[2]
    assert main(["mmred", "render", data, "--qid", "2"]) == 0
    assert capsys.readouterr().out == f"{sample.as_text()}\nAnswer: {sample.answer}\n"
    for out in ("frames", "steps.gif"):
        assert main(["mmred", "render", data, "--qid", sample.qid, "--out", str(tmp_path / out)]) == 0
    assert Image.open(tmp_path / "frames" / "frame_0003.png").tobytes() == sample.frames()[-1].tobytes()
    assert Image.open(tmp_path / "steps.gif").n_frames == 3
    for words, message in [
        (["render", "--lengths", "1", "--out", str(tmp_path / "frames")], "another sequence"),
        (["render", data, "--out", str(tmp_path / "frame.png")], "a folder for the frames"),
        (["render", data, "--qid", "9"], "No question has the qid"),
        (["generate", "--out", str(tmp_path / "set.csv")], ".jsonl or .parquet"),
        (["generate", "--published", "--seed", "0", "--out", data], "Leave out --seed"),
    ]:
        assert main(["mmred", *words]) == 1
        assert message in capsys.readouterr().err
