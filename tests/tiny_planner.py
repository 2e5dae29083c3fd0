"""A tiny planner that learns the questions below by heart, with any nouns in their brackets. Nothing is downloaded.

A test that needs another wording adds it here, under its form in mirage/training/planner/forms.py. [words] are to
be found, [A:words] play another role, and {flags} are as in the real wordings.
"""

import re
from random import Random

import torch
import transformers
from tokenizers import Regex, Tokenizer, models, normalizers, processors

from mirage.query.config import PlannerConfig
from mirage.query.planner import Planner
from mirage.query.words import split
from mirage.training.planner.data import collate
from mirage.training.planner.examples import KINDS, LISTS, label
from mirage.training.planner.forms import FORMS
from mirage.training.planner.module import losses

PROMPT = "You are given a set of images. Please answer the following question in Yes or No: "
QUESTIONS = {
    "open": [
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
    ],
    "yes_no": ["Is the [dog] asleep?", "Is the [cat] red?"],
    "presence": [
        "For the image with a [truck], is there a [A:dog]?",
        "In the photo with the [truck], is there a [A:dog]?",
        PROMPT + "For the image with a [truck], is there a [A:dog]?",
    ],
    "sighting": ["{the}{only} In the photo with the [truck], is there a [A:dog] but no [B:cat]?"],
    "open_without": ["What is the [dog] without a [N:leash] doing?"],
    "exists": ["Is there a [dog]?", "Is it a [cat]?"],
    "count": ["How many [dogs] are there?", "How many [dogs] are [on the sofa]?"],
    "count_in_scene": ["How many legs does the [dog] have?"],
    "count_images": [
        "How many photos show a [dog]?",
        "{not} How many photos have no [dog]?",
        "{everywhere} How many photos are there?",
    ],
    "which_images": ["Which photos show a [dog]?", "{not} Which photos don't have [people] in them?"],
    "everywhere": ["Do all photos show a [dog]?", "Is there a [dog] in every photo?"],
    "all_of": ["For all images with a [truck], do all of them contain a [A:dog]?"],
    "any_of": ["For all images with a [truck], do any of them contain a [A:dog]?"],
    "dated": ["{first} When did the [crane] first appear?"],
    "unplanned": ["Which photo has the most [dogs]?"],
    "char_at_frame": ["In which room was [P:Mary] at step [X:3]?"],
    "steps_in_room": ["How many steps did [P:Mary] spend in the [R:Kitchen]?"],
}
ROWS = [(FORMS[name], text) for name, texts in QUESTIONS.items() for text in texts]
UNKNOWN = "[UNK]"


def example(form, text, random):
    labelled = []
    for role, marked, plain in re.findall(r"\[(?:(\w):)?(.*?)]|([^[]+)", re.sub(r"\{\w+\}", "", text)):
        words = split(marked or plain)
        if marked and role in ("", "A") and len(words) < 3 and random.random() < 0.6:
            words = random.choices([UNKNOWN, UNKNOWN, "dog", "cat", "truck"], k=random.choice([1, 1, 2]))
        elif role == "X" and random.random() < 0.5:
            words = [UNKNOWN]
        labelled += [(word, (role or "F") if marked else None) for word in words]
    return label(form, labelled, set(re.findall(r"\{(\w+)\}", text)), declared=form.in_house)


def save_text_encoder(folder):
    known = {word for _, text in ROWS for word in split(text)} | set(LISTS)
    ids = {word: number for number, word in enumerate(["[PAD]", "[CLS]", "[SEP]", UNKNOWN, *sorted(known)])}
    tokenizer = Tokenizer(models.WordLevel(ids, UNKNOWN))
    tokenizer.normalizer = normalizers.Replace(Regex("^an$"), "a")
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = transformers.BertConfig(vocab_size=len(ids), initializer_range=0.1, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))


def save_planner(folder, steps=100):
    """Write a folder for ``Planner.load``, with its text encoder inside."""
    random = Random(0)
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.manual_seed(0)
        save_text_encoder(folder / "encoder")
        planner = Planner(PlannerConfig(str(folder / "encoder"), KINDS, LISTS, rank=16, width=32, layers=1))
        optimizer = torch.optim.Adam([each for each in planner.network.parameters() if each.requires_grad], 1e-2)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.2, steps)
        for _ in range(steps):
            batch = collate([example(form, text, random) for form, text in ROWS], planner.pieces)
            sum(losses(planner.network, batch).values()).backward()
            torch.nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], 1)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
    planner.save(folder, with_encoder=True)
    return folder
