import base64
import csv
import json
from collections import Counter

import openpyxl
import pytest
from pycocotools.coco import COCO

from eval import pope
from mirage.cli.eval import vqa
from mirage.cli.eval.vqa import DATASETS
from mirage.cli.parser import build_parser
from mirage.errors import InputError, NotFoundError
from mirage.evaluation.log import read_run
from mirage.evaluation.report import build_sections
from mirage.evaluation.vqa.benchmarks import BENCHMARKS

# Says what the prompt holds in angle brackets, and fails if there are none.
PARROT = """
import re
from mirage.evaluation.solver import Reply, Solver

class Parrot(Solver):
    def solve(self, query):
        return Reply(re.search("<(.*)>", query.prompt)[1], retrieved=[0])
"""


def write(path, content):
    lines = content if path.suffix == ".jsonl" or "pope" in path.name else [content]
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return path


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def llava(folder, *texts, **shared):
    entries = [{"question_id": n, "image": f"{n % 6}.png", "text": text, **shared} for n, text in enumerate(texts)]
    return write(folder / "questions.jsonl", entries)


@pytest.fixture
def run(tmp_path, photos, capsys):
    """Gives the figures that the command prints."""
    (tmp_path / "parrot.py").write_text(PARROT)

    def run(dataset, *flags):
        usual = ["--images", photos, "--out", tmp_path / "run", "--solver", f"{tmp_path}/parrot.py:Parrot"]
        capsys.readouterr()
        vqa.run(build_parser().parse_args(map(str, ["eval", "vqa", dataset, *usual, "--name", "x", "--json", *flags])))
        return {row["measure"]: row["x"] for row in json.loads(capsys.readouterr().out)[f"vqa-{dataset}"]}

    return run


def test_the_flags_offer_every_benchmark():
    assert tuple(BENCHMARKS) == DATASETS


def test_pope_matches_labels_by_order_and_counts_a_failure_as_wrong(run, tmp_path):
    asked = [("a", "<Yes>"), ("b", "<No.>"), ("a", "<Maybe>"), ("b", "<Yes>"), ("a", "fails"), ("a", "<Yes>")]
    entries = [{"question_id": 9, "image": "0.png", "text": text, "category": name} for name, text in asked]
    questions = write(tmp_path / "questions.jsonl", entries)
    write(tmp_path / "coco_pope_a.json", [{"label": label} for label in ("yes", "no", "yes", "no")])
    write(tmp_path / "coco_pope_b.json", [{"label": "no"}])
    with pytest.raises(InputError, match="must label 2 questions"):
        run("pope", questions, "--annotations", tmp_path)
    write(tmp_path / "coco_pope_b.json", [{"label": "no"}, {"label": "yes"}])
    figures = run("pope", questions, "--annotations", tmp_path)
    expected = {"mean F1": 70, "b F1": 100, "a F1": 40, "a accuracy": 25, "a recall": 50, "a share of yes": 75}
    assert {name: figures[name] for name in expected} == pytest.approx(expected)
    assert (figures["questions"], figures["failed"]) == (6, 1)


def test_gqa(run, tmp_path):
    truth = write(tmp_path / "truth.json", {"0": {"answer": "red"}, "1": {"answer": "dog"}})
    assert run("gqa", llava(tmp_path, "<Red.>", "<A dog>"), "--annotations", truth)["accuracy"] == 50
    assert read(tmp_path / "run/testdev_balanced_predictions.json") == [
        [{"questionId": 0, "prediction": "red"}, {"questionId": 1, "prediction": "a dog"}]
    ]
    line = {"question_id": 0, "prompt": "<Red.>", "text": "Red.", "model_id": "x", "metadata": {}}
    assert read(tmp_path / "run/answers.jsonl")[0] == line | {"answer_id": "0000000"}


def test_one_model_keeps_its_name_across_benchmarks(run, tmp_path):
    for dataset in ("vizwiz", "mm-vet"):
        run(dataset, llava(tmp_path, "<a>"), "--out", tmp_path / dataset)
    sections = build_sections([read_run(tmp_path / dataset) for dataset in ("vizwiz", "mm-vet")])
    assert [section.tables[0].columns for section in sections] == [["measure", "x"]] * 2


def test_textvqa_tells_apart_questions_about_one_image(run, tmp_path):
    prompts = ["Who?\nOCR: <Ann>", "Reference OCR token: <Bo>\nWhat?", "OCR tokens: <Cy> Question: Why? Short answer:"]
    answers = {"who?": ["ann"] * 10, "WHAT?": ["bo"] * 2 + ["x"] * 8, "why?": ["cy"] + ["x"] * 9}
    data = [{"image_id": "f0", "question": question, "answers": ten} for question, ten in answers.items()]
    truth = write(tmp_path / "truth.json", {"data": data})
    figures = run("textvqa", llava(tmp_path, *prompts, question_id="f0"), "--annotations", truth)
    assert figures["soft accuracy"] == pytest.approx((100 + 60 + 30) / 3)


def test_vqav2_lists_the_questions_that_were_not_asked(run, tmp_path):
    everything = llava(tmp_path, "", "").rename(tmp_path / "all.jsonl")
    run("vqav2", llava(tmp_path, "<Two.>"), "--annotations", everything)
    assert read(tmp_path / "run/submission.json") == [
        [{"question_id": 0, "answer": "2"}, {"question_id": 1, "answer": ""}]
    ]


@pytest.mark.parametrize(
    ("dataset", "submission"),
    [
        ("vizwiz", [{"image": "0.png", "answer": ""}, {"image": "1.png", "answer": "cup"}]),
        ("mm-vet", {"v1_0": "", "v1_1": "A cup."}),
    ],
)
def test_a_submission_waits_for_every_question(run, tmp_path, dataset, submission):
    questions = llava(tmp_path, "fails", "<A cup.>")  # the sample of one is the second
    assert run(dataset, questions, "--limit", 1) == {"questions": 1, "failed": 0}
    assert not (tmp_path / "run/submission.json").exists()
    assert run(dataset, questions) == {"questions": 2, "failed": 1}
    assert read(tmp_path / "run/submission.json") == [submission]


def test_retvqa(run, tmp_path):
    def entry(name, question, relevant):
        talk = [{"from": "human", "value": question}, {"from": "gpt", "value": "secret"}]
        images = [f"{n}.png" for n in range(len(relevant))]
        return {"id": name, "image": images, "relevant_images": relevant, "conversations": talk}

    questions = write(tmp_path / "q.json", [entry("7", "<It is red.>", [1, 1, 1]), entry("3", "<No>", [0, 1])])
    truth = write(tmp_path / "truth.json", {"7": {"precise_answer": "red and blue"}, "3": {"precise_answer": "no"}})
    figures = run("retvqa", questions, "--annotations", truth)
    assert figures["word overlap (unofficial)"] == pytest.approx((100 / 3 + 100) / 2)
    assert (figures["retrieval precision"], figures["retrieval recall"]) == (50, 25)
    assert read(tmp_path / "run/submission.json") == [{"7": "It is red.", "3": "No"}]
    assert [line["relevant"] for line in read(tmp_path / "run/answers.jsonl")] == [[1, 0, 0], [1, 0]]


def test_retvqa_by_type_gives_nothing_for_extra_words(run, tmp_path):
    asked = [  # the parrot cites the first image
        ("colour", "No. Bus: red. This is unsure: yes", "no", [1, 0]),
        ("colour", "Yes.", "yes", [1, 1]),
        ("colour", "No photo shows a bus.", "no", [1, 0]),
        ("colour", "Yes, no", "no", [1, 0]),
        ("total", "There are three.", "3", [1, 0]),
        ("total", "2 3 4", "3", [1, 0]),
        ("most", "0.png 1.png", "1.png", [1, 1]),
    ]
    entries, truth = [], {}
    for name, (kind, reply, answer, relevant) in enumerate(asked):
        talk = [{"from": "human", "value": f"<{reply}>"}, {"from": "gpt", "value": answer}]
        entries.append({"id": name, "image": ["0.png", "1.png"], "relevant_images": relevant, "conversations": talk})
        truth[name] = {"precise_answer": answer, "q_type": kind, **({"winner": 1} if kind == "most" else {})}
    run("retvqa", write(tmp_path / "q.json", entries), "--annotations", write(tmp_path / "truth.json", truth))
    rows = build_sections([read_run(tmp_path / "run")])[0].tables[1].rows
    assert {kind: (count, *(cell.split()[0] for cell in cells)) for _, kind, count, *cells in rows} == {
        "colour": (4, "50.0", "25.0"),
        "total": (2, "50.0", "50.0"),
        "total, within one": (2, "100.0", "100.0"),
        "most": (1, "0.0", "0.0"),
        "all": (7, "42.9", "28.6"),
    }


def test_choices_reach_the_solver_and_are_part_of_the_run(run, tmp_path):
    (tmp_path / "last.py").write_text(PARROT.replace('re.search("<(.*)>", query.prompt)[1]', "query.choices[-1]"))
    flags = [llava(tmp_path, "Is it?"), "--solver", f"{tmp_path}/last.py:Parrot"]
    run("mm-vet", *flags, "--choices", "Yes", "No")
    assert read(tmp_path / "run/submission.json") == [{"v1_0": "No"}]
    with pytest.raises(InputError, match="choices"):
        run("mm-vet", *flags)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_mmbench(run, tmp_path, photos, encoding):
    image = base64.b64encode((photos / "0.png").read_bytes() + bytes(200_000)).decode()
    with (tmp_path / "dev.tsv").open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter="\t").writerows(
            [
                ["Index", "question ", "hint", "a", "B", "C", "D", "answer", "category", "image", "split"],
                [241, "哪个? <B>", 'Two\n"lines"', "x", "y", "None", "z", "B", "c", image, "dev"],
                [252, "<=1+1\a>", "nan", "x", "y", "z", "", "A", "c", image, "dev"],
                [""] * 11,
            ]
        )
    assert run("mmbench-cn", tmp_path / "dev.tsv")["accuracy by row (unofficial)"] == 50
    assert [record["facts"]["prompt"] for record in read(tmp_path / "run/records-1-of-1.jsonl")] == [
        'Two\n"lines"\n哪个? <B>\nA. x\nB. y\n请直接回答选项字母。',
        "<=1+1\a>\nA. x\nB. y\nC. z\n请直接回答选项字母。",
    ]
    sheet = openpyxl.load_workbook(tmp_path / "run/submission.xlsx").active
    assert list(sheet.values)[:2] == [
        ("index", "question", "A", "B", "C", "D", "prediction", "answer", "split"),
        (241, "哪个? <B>", "x", "y", "None", "z", "B", "B", "dev"),
    ]
    assert (sheet["G3"].value, sheet["G3"].data_type) == ("=1+1\\x07", "s")


def test_mmbench_counts_a_question_only_if_every_rotation_is_right(run, tmp_path, photos):
    image = base64.b64encode((photos / "0.png").read_bytes()).decode()
    rows = [
        ["index", "question", "A", "B", "answer", "image"],
        [1, "<A>", "x", "y", "A", image],
        [2, "<The correct answer is B. It has stripes.>", "x", "y", "B", 1],
        [1_000_001, "<A>", "y", "x", "B", 1],
        [1_000_002, "<A>", "y", "x", "A", 1],
    ]
    (tmp_path / "dev.tsv").write_text("\n".join("\t".join(map(str, row)) for row in rows))
    scores = run("mmbench", tmp_path / "dev.tsv")
    assert (scores["circular accuracy"], scores["accuracy by row (unofficial)"]) == (50, 75)


def test_what_cannot_work_is_refused_before_a_run_begins(run, tmp_path):
    questions = llava(tmp_path, "<a>")
    with pytest.raises(InputError, match="needs --annotations"):
        run("textvqa", questions)
    with pytest.raises(InputError, match="no use for --annotations"):
        run("vizwiz", questions, "--annotations", questions)
    with pytest.raises(InputError, match="answer to question 0"):
        run("gqa", questions, "--annotations", write(tmp_path / "truth.json", {}))
    with pytest.raises(NotFoundError, match="Check --images"):
        run("vizwiz", questions, "--images", tmp_path)
    assert not (tmp_path / "run").exists()


def test_mirage_encodes_a_photo_once_for_all_its_questions(run, tmp_path, tiny_folder, encoded):
    questions = llava(tmp_path, "Is there a dog?", "What is this?", image="1.png")
    flags = ["--solver", "mirage", "--model", tiny_folder, "--device", "cpu", "--max-new-tokens", 2]
    assert run("mm-vet", questions, *flags) == {"questions": 2, "failed": 0}
    assert len(encoded) == 1


def test_our_pope_set_is_balanced_and_true_to_coco(coco, tmp_path):
    pope.main(["--coco", str(coco), "--photos", "20", "--out", str(tmp_path)])
    labels = COCO(coco / "annotations/instances_val2017.json")
    ids = {image["file_name"]: image["id"] for image in labels.imgs.values()}
    benchmark = BENCHMARKS["pope"]
    questions = benchmark.add_truth(list(benchmark.read(tmp_path / "questions.jsonl", coco / "val2017")), tmp_path)
    assert list(Counter((one.facts["category"], one.truth) for one in questions).values()) == [60] * 6
    for question in questions:
        photo = ids[question.facts["image"]]
        held = [labels.cats[box["category_id"]]["name"] for box in labels.imgToAnns[photo]]
        name = question.prompt.partition(" in the image")[0].split(" ", 3)[3]
        assert photo % 3
        assert (name in held) == (question.truth == "yes")


def test_absent_classes_are_the_most_frequent_or_the_usual_company():
    photos = {"asked": {*"abc"}} | {f"{name}{n}": {"a", name} for name in "def" for n in range(2)}
    photos |= {f"{name}{n}": {name} for name in "ghi" for n in range(3)}
    absent = {category: set() for category in pope.CATEGORIES}
    for entry in pope.ask(photos, list("abcdefghijk"), 1, seed=0):
        if entry["label"] == "no":
            absent[entry["category"]].add(entry["text"].split()[3])
    assert (absent["popular"], absent["adversarial"]) == ({*"ghi"}, {*"def"})
