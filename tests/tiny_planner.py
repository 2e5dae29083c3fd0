"""A tiny planner that learns the questions below by heart, with any nouns in their brackets. Nothing is downloaded.

They are in the notation of mirage/training/planner/wordings/. A test of what a reading leads to needs no wording
here: it dictates the reading, with the ``said`` fixture.
"""

from random import Random

import torch
import transformers
from tokenizers import Regex, Tokenizer, models, normalizers, processors

from mirage.query.config import PlannerConfig
from mirage.query.planner import Planner
from mirage.training.planner.data import collate
from mirage.training.planner.forms import FORMS
from mirage.training.planner.labelling import KINDS, LISTS, by_form, by_heading, label
from mirage.training.planner.module import losses
from mirage.training.planner.templates import Span, Templates, Wording, parse

PROMPT = "You are given a set of images. Please answer the following question in Yes or No: "
QUESTIONS = {
    "OPEN": [
        "What is the [red cat] doing?",
        "What color is the [cat]?",
        "What colour is the [cat]?",
        "What is the [sign]?",
        "What is the [dog] eating?",
        "What is in the [cup]?",
        "Who is in the [kitchen]?",
        "Describe the [dog].",
        "What is this?",
        "Why?",
        "What is the [dog] without a [other:leash] doing?",
    ],
    "YES_NO": [
        "Is the [dog] asleep?",
        "Is the [cat] red?",
        "For the image with a [truck], is there a [asked:dog]?",
        "In the photo with the [truck], is there a [asked:dog]?",
        PROMPT + "For the image with a [truck], is there a [asked:dog]?",
    ],
    "YES_NO the _ and _ not _": ["In the photo with the [truck], is there a [asked:dog] but no [asked:cat]?"],
    "EXISTS": ["Is there a [dog]?", "Is it a [cat]?", "Is there a [dog] in [place:Oslo]?"],
    "COUNT": ["How many [dogs] are there?", "How many [dogs] are [on the sofa]?", "How many legs does the [dog] have?"],
    "COUNT_IMAGES count _": ["How many photos show a [dog]?"],
    "COUNT_IMAGES count not _": ["How many photos have no [dog]?"],
    "COUNT_IMAGES count everywhere": ["How many photos are there?"],
    "WHICH_IMAGES list _": ["Which photos show a [dog]?", "[dog]", "a [red cat]"],
    "WHICH_IMAGES list not _": ["Which photos don't have [people] in them?"],
    "EXISTS all everywhere _": ["Do all photos show a [dog]?", "Is there a [dog] in every photo?"],
    "YES_NO all _ _": ["For all images with a [truck], do all of them contain a [asked:dog]?"],
    "YES_NO any _ _": ["For all images with a [truck], do any of them contain a [asked:dog]?"],
    "OPEN first _ date": ["When did the [crane] first appear?"],
    "OPEN unplanned": ["Which photo has the most [dogs]?"],
    "SAME": ["And [cats]?"],
    "char_at_frame": ["In which room was [P:Mary] at step [X:3]?"],
    "steps_in_room": ["How many steps did [P:Mary] spend in the [R:Kitchen]?"],
}
ROWS = [
    (heading, Templates({}, None).expand(parse(line), Random(0)).spans)
    for heading, lines in QUESTIONS.items()
    for line in lines
]
UNKNOWN = "[UNK]"


def example(heading, spans, random):
    def varied(span):
        if span.role in ("F", "asked") and len(span.words) < 3 and random.random() < 0.6:
            return random.choices([UNKNOWN, UNKNOWN, "dog", "cat", "truck"], k=random.choice([1, 1, 2]))
        return [UNKNOWN] if span.role == "X" and random.random() < 0.5 else span.words

    spans = [Span(span.role, tuple(varied(span))) for span in spans]
    if heading in FORMS:
        return label(by_form(FORMS[heading], Wording(spans)), declared=True)
    return label(by_heading(heading, spans))


def save_text_encoder(folder):
    known = {word for _, spans in ROWS for span in spans for word in span.words} | set(LISTS)
    ids = {word: number for number, word in enumerate(["[PAD]", "[CLS]", "[SEP]", UNKNOWN, *sorted(known)])}
    tokenizer = Tokenizer(models.WordLevel(ids, UNKNOWN))
    tokenizer.normalizer = normalizers.Replace(Regex("^an$"), "a")
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = transformers.BertConfig(vocab_size=len(ids), initializer_range=0.1, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))


def save_planner(folder, steps=140):
    """Write a folder for ``Planner.load``, with its text encoder inside."""
    random = Random(0)
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.manual_seed(0)
        save_text_encoder(folder / "encoder")
        planner = Planner(PlannerConfig(str(folder / "encoder"), KINDS, LISTS, rank=16, width=32, layers=1))
        optimizer = torch.optim.Adam([each for each in planner.network.parameters() if each.requires_grad], 1e-2)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.2, steps)
        for _ in range(steps):
            batch = collate([example(*row, random) for row in ROWS], planner.pieces)
            sum(losses(planner.network, batch).values()).backward()
            torch.nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], 1)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
    planner.save(folder, with_encoder=True)
    return folder
