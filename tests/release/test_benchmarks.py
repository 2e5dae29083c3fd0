"""``haystacks`` and ``mmred_env``, their stored questions, and stored runs."""

import json
import shutil
import zlib
from dataclasses import asdict
from pathlib import Path

import gymnasium
import pytest

import haystacks
import mmred_env


def described(sample):
    names = ("qid", "qtype", "atype", "seq_len", "wording", "question", "answer")
    return {name: getattr(sample, name) for name in names} | {"steps": zlib.crc32(sample.as_text().encode())}


@pytest.mark.parametrize(
    "name", ["single/visual_haystack_oracle", "single/visual_haystack_3", "multi/visual_haystack_4"]
)
def test_haystack_questions_open_whole(release, name):
    questions = haystacks.read_questions(f"haystacks/{name}.json")
    assert all(isinstance(question, haystacks.Question) for question in questions)
    release.check(f"haystacks/{name}", [asdict(question) for question in questions])
    haystacks.write_questions(questions, "again.json")
    assert haystacks.read_questions("again.json") == questions


def test_the_same_seed_builds_the_same_haystacks():
    photos = haystacks.load_coco("coco", "val2017")
    assert isinstance(photos, haystacks.Photos)
    assert photos.holds.shape == (len(photos.paths), len(photos.classes))
    assert len(haystacks.load_coco("coco", "val2017", keep=lambda number: number % 2 == 0).paths) == 12
    built = haystacks.build(photos, 4, needles=[2], questions=4, seed=1, distractors=[], draw="paired")
    assert list(built) == haystacks.read_questions("haystacks/multi/visual_haystack_4.json")
    with pytest.raises(haystacks.HaystackError):
        haystacks.build(photos, 1000)


def test_replies_are_scored_alike():
    assert [haystacks.read_reply(reply) for reply in ("Yes.", "no", "yes or no", "?")] == ["yes", "no", None, None]
    assert not haystacks.is_correct("yes or no", "yes")
    assert haystacks.is_correct("yes or no", "yes", rule="lenient")
    assert mmred_env.parse_answer('{"answer": "mary"}', "person") == "Mary"
    assert mmred_env.parse_answer("It was Mary", "person", prose=False) is None


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_an_mmred_set_opens_whole(release, suffix):
    samples = mmred_env.load(f"mmred/set.{suffix}")
    release.check("mmred/set", [described(sample) for sample in samples])
    release.check("mmred/constant guess", mmred_env.constant_guess(samples))
    assert all(mmred_env.solve(sample.states, sample.question) == sample.answer for sample in samples)
    assert samples == mmred_env.generate([2], 2, tasks=["FA", "who_spend"], split="test", seed=1, wording=3)
    mmred_env.save(samples, f"again.{suffix}")
    assert mmred_env.load(f"again.{suffix}") == samples


def test_the_rest_of_mmred_env(release):
    release.check("mmred/names", [mmred_env.PEOPLE, mmred_env.ROOMS, mmred_env.NOBODY, list(mmred_env.TASKS)])
    sample = mmred_env.published_test_set(lengths=[2], tasks=["DC"])[0]
    assert isinstance(sample, mmred_env.Sample)
    assert isinstance(sample.states[0], mmred_env.State)
    others = [mmred_env.add_noise(sample, rate=1, seed=1), *mmred_env.examples(sample, shots=1)]
    release.check("mmred/published", [described(one) for one in (sample, *others)])
    prompts = [mmred_env.prompt(sample), mmred_env.prompt(sample, reasoning=True, pictures=True, shots=1)]
    release.check("mmred/prompts", [{"system": one.system, "user": one.user} for one in prompts])
    assert sample.frames()[0].size == (512, 512)
    assert sample.frames()[0].tobytes() == mmred_env.render(sample.states[0], step=1).tobytes()
    assert [path.name for path in mmred_env.save_frames(sample, "frames")] == ["frame_0001.png", "frame_0002.png"]
    mmred_env.save_gif(sample, "steps.gif", milliseconds=100)
    assert Path("steps.gif").read_bytes().startswith(b"GIF")
    with pytest.raises(mmred_env.InvalidQuestionError):
        mmred_env.solve(sample.states, "In which room was Mary at step 9?")
    assert issubclass(mmred_env.InvalidQuestionError, mmred_env.MMReDError)


@pytest.mark.parametrize("observation", ["image", "text"])
def test_the_environment(observation):
    assert "question" in gymnasium.make("MMReD-v0", length=2, observation=observation).reset(seed=0)[0]
    sample = mmred_env.load("mmred/set.jsonl")[0]
    env = gymnasium.make("MMReD-v0", samples=[sample], observation=observation)
    seen, _ = env.reset(seed=0)
    while not seen["question"]:
        seen, *_ = env.step(0)
    assert env.step(env.unwrapped.answers.index(sample.answer))[1] == 1


@pytest.mark.parametrize("run", ["vhs", "vhs --scoring lenient", "vhs-mirage", "mmred", "vqa"])
def test_a_run_reports_the_same_figures(command, release, run):
    release.check(f"reports/{run}", command(f"report results/{run} --coco coco --json"))


def test_a_run_goes_on_from_where_it_was(command, here):
    header = json.loads(Path("results/vhs/run.json").read_text())
    header["settings"]["coco"] = str(here / "coco")  # a run resumes only on the machine that began it
    Path("results/vhs/run.json").write_text(json.dumps(header))
    shutil.copy(Path(__file__).with_name("solvers.py"), here)

    def records():
        lines = (line for file in Path("results/vhs").glob("records-*.jsonl") for line in file.read_text().splitlines())
        return [json.loads(line) for line in lines]

    before = records()
    command("eval vhs haystacks/single --coco coco --out results/vhs --solver solvers.py:Arbitrary --option most=3")
    assert records()[: len(before)] == before
    assert len(records()) == len({record["id"] for record in records()}) == 3 * 6 > len(before)
