"""Other readers behind the retriever: a user's own, and any transformers image-text model."""

import pytest
import torch
import transformers
from PIL import Image

from mirage import MirageError, MirageModel, Reader
from mirage.config.calibration import Verdict
from mirage.media.samples import sample_photos
from mirage.readers.vlm import load_vlm
from tests import tiny
from tests.dictated import OPEN, cited, configure

ONE = [-9, 9, -9, -9, -9, -9]
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


class Scripted(Reader):
    def __init__(self, *replies):
        self.replies, self.seen = list(replies), []

    def generate(self, images, prompt, max_new_tokens):
        self.seen.append((images, prompt))
        return self.replies.pop(0)


class Weighing(Scripted):
    def choose(self, images, prompt, choices):
        return self.replies.pop(0)


def test_a_users_reader_is_given_the_retrieved_photo_and_llama_is_never_loaded(tiny_folder, photos):
    model = MirageModel.from_pretrained(tiny_folder, vlm=(reader := Scripted(" Sleeping. ")))
    answer = model.answer(photos, OPEN, k=1, abstain=False)
    (((image,), prompt),) = reader.seen
    assert (answer.text, prompt, model.backbone.llm) == ("Sleeping.", OPEN, None)
    assert image.tobytes() == Image.open(model.search(photos, "dog")[0].path).tobytes()


@pytest.mark.parametrize(
    ("question", "choices", "reader", "text", "confidence"),
    [
        ("Is the dog asleep?", None, Scripted("No, I would not say yes."), "No.", None),
        ("Is the dog asleep?", None, Scripted("I cannot tell."), "I cannot tell.", None),
        ("In the photo with the truck, is there a dog?", None, Scripted("**Yes**"), "Yes.", None),
        (OPEN, ["red", "Red wine", "ed"], Scripted("It is red wine."), "Red wine", None),
        ("How many dogs are there?", None, Scripted("I see three."), "3", None),
        ("How many dogs are there?", None, Scripted("Lots."), "Lots.", None),
        ("Is the dog asleep?", None, Weighing(torch.tensor([1.0, 3.0])), "No.", pytest.approx(0.75, abs=1e-3)),
    ],
)
def test_a_reply_takes_the_form_that_was_asked_for(ask, model, question, choices, reader, text, confidence):
    configure(model, compressed_trained=True)
    model.pipeline.vlm = reader
    answer = ask(ONE, question, choices=choices)
    assert (answer.text, answer.confidence, cited(answer)) == (text, confidence, [1])


def test_a_reader_can_turn_down_the_best_match(ask, model):
    configure(model, verdict=Verdict())
    model.pipeline.vlm = Scripted("No.", "Yes.")
    answer = ask([-9, 4, 3, -9, -9, -9], "Is there a dog?")
    assert (answer.text, cited(answer)) == ("Yes.", [2])


@pytest.mark.parametrize(
    ("reader", "message"),
    [
        (Scripted("Green"), "'Green', which is none of the choices"),
        (Scripted(None), "must return text"),
        (Weighing([1.0]), "a probability for each of 2"),
        (Weighing([-0.1, -2.3]), "a probability for each of 2"),
    ],
)
def test_a_reply_that_cannot_be_used_is_an_error(ask, model, reader, message):
    model.pipeline.vlm = reader
    with pytest.raises(MirageError, match=message):
        ask(ONE, choices=["red", "blue"])


def test_what_cannot_read_images_is_refused_at_loading(tiny_folder, tmp_path):
    tiny.save_llama(tmp_path)
    for vlm, message in (
        (tmp_path, "'llama' model, which cannot answer about images"),
        (Scripted, "an instance"),
        (3, "int"),
    ):
        with pytest.raises(MirageError, match=message):
            MirageModel.from_pretrained(tiny_folder, vlm=vlm)


@pytest.mark.real
def test_smolvlm_answers_as_it_does_in_plain_transformers():
    stock = transformers.AutoModelForImageTextToText.from_pretrained(SMOLVLM, dtype=torch.float32)
    processor = transformers.AutoProcessor.from_pretrained(SMOLVLM, do_image_splitting=False)
    photos, question = sample_photos()[3:5], "What is in the cup?"
    cup = Image.open(photos[1]).convert("RGB")

    def inputs(text):
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": text}]}
        prompt = processor.apply_chat_template([turn], add_generation_prompt=True)
        return processor(text=prompt, images=[cup], return_tensors="pt")

    ids = stock.generate(**(given := inputs(question)), max_new_tokens=12, do_sample=False)
    answer = MirageModel.from_pretrained(vlm=SMOLVLM).answer(photos, question, max_new_tokens=12)
    assert answer.text == processor.decode(ids[0, given.input_ids.shape[1] :], skip_special_tokens=True).strip()
    assert cited(answer) == [1]

    reader, asked = load_vlm(stock), "Is the cup red?"
    with torch.no_grad():
        first = stock(**inputs(asked)).logits[0, -1].softmax(dim=0)
    yes, no = (float(first[processor.tokenizer.encode(word)[0]]) for word in (" Yes", " No"))
    assert reader.choose([cup], asked, ["yes", "no"])[0] == pytest.approx(yes / (yes + no), abs=0.01)
    probs = reader.choose([cup], question, ["coffee grinder", "coffee", "penguin"])
    assert (sum(probs), max(probs)) == (pytest.approx(1), probs[1])
