import json
from dataclasses import replace

import numpy as np
import peft
import pytest
import torch
import transformers
from PIL import Image

from haystacks.question import INSTRUCTION
from mirage import MirageError, MirageModel
from mirage.cli.eval import solvers
from mirage.cli.parser import build_parser
from mirage.evaluation import ContextOverflow, Query, Solver
from mirage.evaluation.solvers.chat_model import ChatSolver
from mirage.evaluation.solvers.clip import ClipRetrieval
from mirage.evaluation.solvers.detector import DetectorOracle, decide
from mirage.evaluation.solvers.matches import BestMatches
from mirage.evaluation.solvers.photo_cache import PhotoCache
from mirage.evaluation.solvers.text_baselines import Captioned, Captioner, CaptionTree, LanguageOnly
from mirage.plans.language import Any, List, Shows
from mirage.query.planner import Planner
from mirage.query.query import with_plan
from mirage.readers.transformers_vlm import TransformersReader
from tests import tiny

TEMPLATE = (
    "<|im_start|>{% for turn in messages %}{% for part in turn.content %}"
    "{{ part.text | default('<image>') }}{% endfor %}{% endfor %}Assistant:"
)


class Recorder(Solver):
    def __init__(self):
        self.seen = []

    def solve(self, query):
        self.seen.append(query)
        return f"reply {len(self.seen)}"


@pytest.fixture
def files(photos):
    return sorted(map(str, photos.iterdir()))


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    tiny.save_llama(folder := tmp_path_factory.mktemp("llama"))
    return ChatSolver(TransformersReader.load(str(folder), device="cpu"))


def test_batching_leaves_greedy_replies_unchanged(llama):
    queries = [Query(prompt, max_new_tokens=5) for prompt in ("Is there a dog?", "What?", "Is the red cat doing? No.")]
    replies = llama.solve_batch(queries)
    assert replies == [llama.solve(query) for query in queries]
    assert len({reply.text for reply in replies}) > 1


def test_replies_are_held_to_their_choices(llama):
    queries = [Query("Who?", choices=["Mary", "Mary Ann"], json_key="answer"), Query("How many?", choices=range(12))]
    name, number = (reply.text for reply in llama.solve_batch(queries))
    assert json.loads(name)["answer"] in queries[0].choices
    assert int(number) in queries[1].choices


def test_a_sampled_reply_depends_on_its_seed_alone(llama):
    query = Query("What?", max_new_tokens=6, temperature=1.0, seed=1)
    first, other, again = llama.solve_batch([query, replace(query, seed=2), query])
    assert first == again != other


def test_an_adapter_changes_the_model_as_in_peft(llama, tmp_path):
    torch.manual_seed(0)
    config = peft.LoraConfig(target_modules="all-linear", init_lora_weights=False)
    tuned = peft.get_peft_model(
        transformers.AutoModelForCausalLM.from_pretrained(llama.reader.model.name_or_path), config
    )
    tuned.save_pretrained(tmp_path, save_embedding_layers=False)
    ids, solver = (
        torch.arange(8)[None],
        ChatSolver(TransformersReader.load(llama.reader.model.name_or_path, device="cpu", adapter=str(tmp_path))),
    )
    torch.testing.assert_close(solver.reader.model(ids).logits, tuned(ids).logits, atol=1e-3, rtol=1e-3)
    assert not torch.allclose(solver.reader.model(ids).logits, llama.reader.model(ids).logits, atol=1e-2)


def test_a_text_model_refuses_what_it_cannot_take(llama, files):
    with pytest.raises(ContextOverflow, match="holds 512"):
        llama.solve(Query("z " * 600))
    with pytest.raises(MirageError, match="reads text alone"):
        llama.solve(Query("What?", files))
    with pytest.raises(MirageError, match="--option goes to an image processor"):
        ChatSolver(TransformersReader.load(llama.reader.model.name_or_path, options={"do_sample": True}))


def test_an_image_text_model_replies_as_in_plain_transformers(tmp_path, files):
    model = tiny.save_smolvlm(tmp_path)
    (tmp_path / "preprocessor_config.json").unlink()
    pixels = transformers.Idefics3ImageProcessor(size={"longest_edge": 32}, max_image_size={"longest_edge": 32})
    processor = transformers.Idefics3Processor(pixels, tiny.tokenizer(), image_seq_len=4, chat_template=TEMPLATE)
    processor.save_pretrained(tmp_path)
    solver = ChatSolver(TransformersReader.load(str(tmp_path), device="cpu", options={"do_image_splitting": False}))
    text, pictures = "<|im_start|><image><image>What?Assistant:", [Image.open(file) for file in files[:2]]
    inputs = processor(text=text, images=pictures, do_image_splitting=False, return_tensors="pt")
    ids = model.generate(**inputs, max_new_tokens=5, do_sample=False)[0, inputs["input_ids"].shape[1] :]
    query = Query("What?", files[:2], max_new_tokens=5)
    with_marker = replace(query, prompt="Is <image> text?", images=files[:1])  # the processor counts markers
    assert solver.solve_batch([query, with_marker])[0].text == processor.decode(ids, skip_special_tokens=True).strip()
    with pytest.raises(ContextOverflow, match="The images take about"):
        solver.solve(replace(query, images=files * 100))


def test_each_subject_has_its_best_match_shown(tmp_path, files, tiny_folder, monkeypatch):
    model, reader = MirageModel.from_pretrained(tiny_folder, device="cpu"), Recorder()
    plan = Any(Shows("dog") & Shows("red cat"))
    monkeypatch.setattr(
        model.pipeline, "parse", lambda text, **_: with_plan(text, plan if "?" in text else List(Shows(text)))
    )
    solver, shown = BestMatches(reader, model, tmp_path / "index"), files[:0:-1]
    solver.prepare(files)
    cited = solver.solve(Query("Are they alike?", shown)).retrieved
    with torch.no_grad():
        best = model.score(model.encode(shown), ["dog", "red cat"]).argmax(dim=0).tolist()
    assert (len(cited), cited[0]) == (2, best[0])
    assert best[1] in cited
    assert reader.seen[0].images == [shown[position] for position in sorted(cited)]


def test_clip_hands_the_reader_the_models_best_matches(tmp_path, files, planner_folder):
    model = tiny.save_encoder(tmp_path / "siglip")
    (tmp_path / "siglip" / "preprocessor_config.json").unlink()
    processor = transformers.SiglipProcessor(
        transformers.SiglipImageProcessor(size={"height": 40, "width": 40}), tiny.tokenizer(ends_text=True)
    )
    processor.save_pretrained(tmp_path / "siglip")
    inputs = processor(
        text=["a dog?"], images=list(map(Image.open, files)), padding="max_length", max_length=32, return_tensors="pt"
    )
    best = model(inputs["input_ids"], inputs["pixel_values"]).logits_per_text[0].topk(3).indices.tolist()
    solver = ClipRetrieval(reader := Recorder(), str(tmp_path / "siglip"), tmp_path / "cache", k=3, device="cpu")
    solver.prepare(files)
    for images in (files, list(map(Image.open, files))):
        assert solver.solve(Query("Say: A dog?", images, "A dog?")).retrieved == best
    assert reader.seen[0].images == [files[position] for position in sorted(best)]
    planner, question = Planner.load(planner_folder), "For the image with a truck, is there a dog?"
    helped = ClipRetrieval(reader, str(tmp_path / "siglip"), tmp_path / "cache", k=3, planner=planner, device="cpu")
    texts, embed = [], helped._text_vector
    helped._text_vector = lambda text: texts.append(text) or embed(text)
    helped.solve(Query(question, files))
    assert (texts, reader.seen[-1].prompt) == (["truck"], question)


def test_owlv2_scores_each_photo_as_it_would_alone(tmp_path, files):
    torch.manual_seed(0)
    text = tiny.TOWER | {"vocab_size": 340, "max_position_embeddings": 32}
    vision = tiny.TOWER | {"image_size": 32, "patch_size": 8}
    model = transformers.Owlv2ForObjectDetection(
        transformers.Owlv2Config(text_config=text, vision_config=vision, projection_dim=tiny.WIDTH)
    ).eval()
    for parameter in model.class_head.parameters():
        torch.nn.init.normal_(parameter, std=0.1)  # or every score rounds to 0 or 1
    pixels, words = transformers.Owlv2ImageProcessor(size={"height": 32, "width": 32}), tiny.tokenizer()
    for part in (model, pixels, words):
        part.save_pretrained(tmp_path / "owl")

    def scores(phrase):
        asked = words([phrase], padding="max_length", max_length=32, return_tensors="pt")
        outputs = (model(**asked, **pixels(Image.open(file), return_tensors="pt")) for file in files)
        return np.array([output.logits.max().sigmoid().item() for output in outputs])

    needle, dog = scores("image of an apple").argmax(), scores("image of a dog")
    query = Query("", files, hints={"kind": "single", "anchor": "apple", "target": "dog"})
    for margin, expected in [(-1e-4, "Yes"), (1e-4, "No")]:
        solver = DetectorOracle(
            str(tmp_path / "owl"), ["dog", "apple"], tmp_path, threshold=dog[needle] + margin, device="cpu"
        )
        solver._batcher.size = 4
        reply = solver.solve(query)
        assert (reply.text, reply.retrieved) == (expected, [needle])


def test_detr_sees_photos_at_the_size_that_is_asked_for(tmp_path, files):
    backbone = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 8], depths=[1, 1], out_features=["stage2"])
    small = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 2}
    config = transformers.DetrConfig(backbone_config=backbone, id2label={0: "dog", 1: "cat"}, **small)
    transformers.DetrForObjectDetection(config).save_pretrained(tmp_path / "detr")
    transformers.DetrImageProcessor().save_pretrained(tmp_path / "detr")
    sides = []
    for side in (48, 64):  # in one cache, which must not take one size's scores for the other's
        solver = DetectorOracle(str(tmp_path / "detr"), ["dog"], tmp_path, short_side=side, device="cpu")
        solver._model.register_forward_pre_hook(
            lambda _, __, given: sides.append(min(given["pixel_values"].shape[2:])), with_kwargs=True
        )
        solver.prepare(files[:1])
    assert sides == [48, 64]


@pytest.mark.parametrize(
    ("kind", "anchor", "target", "expected"),
    [
        ("single", [0.01, 0.02], [0.0, 0.2], "Yes"),
        ("single", [0.9, 0.8], [0.1, 0.9], "No"),
        ("all", [0.9, 0.3, 0.1], [0.5, 0.5, 0.0], "Yes"),
        ("all", [0.9, 0.3], [0.5, 0.1], "No"),
        ("all", [0.1], [0.0], "Yes"),
        ("any", [0.1], [0.9], "No"),
        ("any", [0.9, 0.3], [0.1, 0.5], "Yes"),
        ("any", [0.9] * 5 + [0.8], [0.0] * 5 + [0.9], "No"),
    ],
)
def test_the_detector_decides_by_the_authors_rule(kind, anchor, target, expected):
    assert decide(kind, np.array(anchor), np.array(target), 0.2).text == expected


def test_text_baselines_show_the_reader_no_image(tmp_path, files):
    query, reader, writer = Query(INSTRUCTION + "A dog?", files[1::-1], "A dog?"), Recorder(), Recorder()
    (tmp_path / "tree" / "photos").mkdir(parents=True)
    for number in range(2):
        (tmp_path / "tree" / "photos" / f"{number}.txt").write_text(f"reply {number + 1}\n", encoding="utf-16")
    for captions in (
        Captioner(writer, "m", tmp_path),
        Captioner(writer, "m", tmp_path),
        CaptionTree(tmp_path / "tree"),
    ):
        solver = Captioned(reader, captions)
        solver.prepare(files[:2])
        solver.solve(query)
        assert "# Caption (1)\nreply 2\n# Caption (2)\nreply 1\n\n" in reader.seen[-1].prompt
    assert len(writer.seen) == 2
    LanguageOnly(reader).solve(query)
    assert reader.seen[-1].prompt == query.prompt
    assert not any(asked.images for asked in reader.seen)


def test_a_ready_caption_that_is_not_text_is_named(tmp_path, files):
    (tmp_path / "0.txt").write_bytes(b"caf\xe9 table")
    with pytest.raises(MirageError, match=r"0\.txt is not Unicode"):
        CaptionTree(tmp_path)(files[:1])


def test_the_image_processors_options_go_to_the_captioner(monkeypatch):
    made = {}
    monkeypatch.setattr(solvers, "_transformers", lambda _, name, **given: made.update({name: given}) or Recorder())
    flags = "eval vhs q --coco . --out . --solver transformers --model text --baseline captions --captioner eyes"
    solvers.load(build_parser().parse_args([*flags.split(), "--option", "size=9"]))
    assert (made["text"]["options"], made["eyes"]["options"]) == ({}, {"size": 9})


def test_cached_work_is_redone_only_for_a_changed_photo_or_model(tmp_path, files):
    done = []

    def get(identity):
        return PhotoCache(
            tmp_path, "work", identity, lambda chunk: done.extend(chunk) or list(map(str.encode, chunk))
        ).get(files)

    assert get("a") == get("a") == list(map(str.encode, files))
    tiny.picture(9, (20, 20)).save(files[2])
    get("a")
    get("b")
    assert done == [*files, files[2], *files]
