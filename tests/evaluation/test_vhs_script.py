"""``eval/vhs.py``, on toy photos."""

import numpy as np
from PIL import Image

from eval import vhs
from haystacks import build, load_coco, read_questions, write_questions
from mirage.cli import main
from mirage.evaluation.log import read_run
from tests.haystacks.toy import check_against_labels, write_coco


def test_it_adds_other_photos_only_where_it_must_and_resumes(tmp_path, tiny_folder, monkeypatch, capsys, encoded):
    coco, out = tmp_path / "coco", tmp_path / "out"
    labels = write_coco(coco, pictures=True) | write_coco(coco, "train2017", 30, 1, True)
    labels |= {f"mirrored/{path}": held for path, held in labels.items()}
    given = build(load_coco(coco, "train2017"), 1, questions=10)
    write_questions(given, tmp_path / vhs.OFFICIAL["single"])

    def in_this_process(*arguments):
        assert main([*map(str, arguments), "--quiet"]) == 0

    monkeypatch.setattr(vhs, "mirage", in_this_process)

    def table(limit):
        paths = f"--questions {tmp_path} --coco {coco} --work {tmp_path}/work --out {out} --model {tiny_folder}"
        vhs.main(f"{paths} --tracks single --sizes 10 100 --limit {limit}".split())
        lines = capsys.readouterr().out.splitlines()[-2:]
        return [dict(zip(vhs.COLUMNS, line[2:-2].split(" | "), strict=True)) for line in lines]

    small, large = table(2)
    assert (small["N"], small["Questions"], small["trained on"], small["mirrored"]) == ("10", "2", "0%", "0%")
    assert "0%" not in (large["trained on"], large["mirrored"])
    few, many = (read_questions(out / "questions" / "single" / f"visual_haystack_{size}.json") for size in (10, 100))
    check_against_labels(many, labels, 100)
    assert [one.needles for one in few] == [one.needles for one in many]
    assert all(int(path[8:-4]) % 3 for one in few for path in one.needles + one.distractors)
    copy = next(path for path in many[0].distractors if path.startswith("mirrored/"))
    mirrored, original = (
        np.asarray(Image.open(tmp_path / "work" / "photos" / path), float) for path in (copy, copy[9:])
    )
    assert np.abs(mirrored[:, ::-1] - original).mean() < 8 < np.abs(mirrored - original).mean()

    before, count = read_run(out / "runs" / "single-100").records, len(encoded)
    assert [row["Questions"] for row in table(4)] == ["4", "4"]
    after = read_run(out / "runs" / "single-100").records
    assert all(record in after for record in before)
    assert len(encoded) == count
