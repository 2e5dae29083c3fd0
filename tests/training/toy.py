"""A world small enough to learn in seconds: pictures of one colour each."""

import json
from dataclasses import replace

import lightning
import numpy as np
import torch
from PIL import Image

from mirage import MirageModel
from mirage.config import Lora, MirageConfig, PaperSizes
from mirage.formats.conversations import write_examples
from mirage.formats.examples import Example
from mirage.model import save
from mirage.training.data.captions import CaptionData, CaptionSource
from mirage.training.data.conversations import ConversationData
from mirage.training.data.objects import ObjectData, PhotoSet

COLOURS = {"red": (220, 30, 30), "green": (30, 220, 30), "blue": (30, 30, 220)}
QUESTION = "What is this?"
LORA = Lora(rank=4, alpha=8, dropout=0.0)
SIZES = {"queries": 4, "qformer_width": 32, "qformer_layers": 1, "qformer_feed_forward": 32, "heads": 2}
SIZES |= {"retriever_layers": 1, "retriever_feed_forward": 32, "retriever_positions": 256}
PHOTOS = 12


def picture(number):
    noise = np.random.default_rng(number).integers(-25, 25, (24, 24, 3))
    return Image.fromarray((noise + COLOURS[colour(number)]).astype(np.uint8))


def colour(number):
    return list(COLOURS)[number % 3]


def phrase(name):
    """A random text tower hardly tells one short word from another."""
    return " ".join([name] * 5)


def config(world, architecture, dropout=0.0, **settings):
    if architecture == "small":
        return MirageConfig(str(world / "siglip"), str(world / "smolvlm"), grids=(1, 2), **settings)
    sizes = PaperSizes(**SIZES, dropout=dropout)
    return MirageConfig(str(world / "clip"), str(world / "llama"), architecture="paper", paper=sizes, **settings)


def save_models(world):
    for architecture in ("small", "paper"):
        torch.manual_seed(0)
        model = MirageModel(config(world, architecture), device="cpu")
        if architecture == "small":  # suits the retriever to a random encoder, whose cosines are unlike a real one's
            fitted = {"scale": torch.tensor(20.0), "sharpness": torch.tensor(20.0), "bias": torch.tensor(-6.0)}
            fitted["text_centre"] = model.backbone.encoder.embed_text(list(map(phrase, COLOURS))).mean(dim=0)
            model.backbone.retriever.load_state_dict(fitted, strict=False)
        model.config = replace(model.config, compressed_trained=True)  # keeps the random projector
        save(model, world / architecture, whole=False)


def save_data(world):
    files = [world / f"{number}.png" for number in range(PHOTOS)]
    for number, file in enumerate(files):
        picture(number).save(file)
    colours = [
        Example(
            tuple(files[(n + k) % PHOTOS] for k in range(3)),
            (True, False, False),
            ((QUESTION, colour(n)),),
            phrase(colour(n)),
        )
        for n in range(PHOTOS)
    ]
    write_examples(colours, world / "colours.json", world)
    # Samples of every shape, so that two processes' shares of a batch differ in images, tokens and the parts they use.
    uneven = [
        *colours[:3],
        Example((), (), (("Is there a dog?", "No"),)),
        Example((), (), (("Yes?", "Yes, there is a cat"),)),
        Example((files[3],), (False,), (("Is there a cat?", "No"),)),
        Example(tuple(files[4:9]), (True, False, True, False, False), (("Is it red?", "No"), (QUESTION, "a dog"))),
        Example((files[9],), (True,), ((QUESTION, "red"),)),
    ]
    write_examples(uneven, world / "uneven.json", world)
    images = [{"id": n, "file_name": file.name, "width": 24, "height": 24} for n, file in enumerate(files)]
    labels = [
        {"image_id": n, "category_id": n % 3, "bbox": [2, 4, 9, 16], "caption": f"A {colour(n)} cat."}
        for n in range(PHOTOS)
    ]
    classes = [{"id": number, "name": name} for number, name in enumerate(COLOURS)]
    (world / "coco.json").write_text(json.dumps({"images": images, "annotations": labels, "categories": classes}))
    (world / "words.txt").write_text("cat\ndog\nred\n")


def conversations(world, name="colours", validate=False, batch_size=4, **loading):
    file = world / f"{name}.json"
    return ConversationData(file, world, file if validate else None, batch_size=batch_size, **loading)


def captions(world, **settings):
    return CaptionData([CaptionSource(world / "coco.json", world)], batch_size=4, **settings)


def objects(world, **settings):
    photos = PhotoSet(world / "coco.json", world)
    return ObjectData(
        photos, photos, captions=[world / "coco.json"], words=world / "words.txt", batch_size=4, **settings
    )


def fit(stage, data, resume=None, **settings):
    quiet = {
        "logger": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "enable_checkpointing": False,
    }
    usual = {"accelerator": "cpu", "use_distributed_sampler": False, "num_sanity_val_steps": 0}
    torch.manual_seed(0)
    trainer = lightning.Trainer(**quiet | usual | settings)
    trainer.fit(stage, datamodule=data, ckpt_path=resume, weights_only=True)
    return trainer


def load(folder, planner=None):
    model = MirageModel.from_pretrained(folder, device="cpu", planner=planner)
    model.backbone.load_llm()
    return model


def weights(model):
    """By names that LoRA's wrapping does not change."""
    return {name.replace(".base_layer", ""): tensor for name, tensor in model.state_dict().items()}
