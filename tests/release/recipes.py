"""Recipes that name every class of the release. Their paths start from the fixtures' folder."""

import json
from pathlib import Path

SMALL = {"encoder": "checkpoints/small/encoder", "llm": "checkpoints/small/llm"}
PAPER = {"encoder": "checkpoints/paper/encoder", "llm": "checkpoints/paper/llm", "architecture": "paper"}
SIZES = {"queries": 4, "qformer_width": 8, "qformer_layers": 1, "qformer_feed_forward": 8, "heads": 2, "dropout": 0.0}
SIZES |= {"retriever_layers": 1, "retriever_feed_forward": 8, "retriever_positions": 64}
LORA = {"rank": 2, "alpha": 4, "dropout": 0.0}
TEXT_ENCODER = "checkpoints/small/planner/encoder"
PHOTOS = {"annotations": "coco/annotations/instances_val2017.json", "images": "coco/val2017", "limit": 8}
CAPTIONS = {"path": "data/captions.json", "images": "coco/val2017"}


def recipe(model, model_args, data, data_args, **trainer):
    quiet = {"accelerator": "cpu", "logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return {
        "model": {"class_path": f"mirage.training.{model}", "init_args": model_args},
        "data": {"class_path": f"mirage.training.{data}", "init_args": data_args},
        "trainer": {"default_root_dir": "logs", "max_steps": 1, **quiet, **trainer},
    }


def written(content, name="recipe.yaml"):
    Path(name).write_text(json.dumps(content))
    return name


def cotraining(start, llama):
    """No dropout, whose draws would follow the order of calls. Each group of parameters has a rate of its own."""
    stage = {"start": f"checkpoints/{start}", "export": "export", "dtype": "float32", "llama": llama}
    stage |= {"learning_rate": 0.02, "retrieval_learning_rate": 0.01, "llama_learning_rate": 0.03, "weight_decay": 0.1}
    stage |= {"lora": LORA if llama == "lora" else None, "noise": {"start": 0.6}}
    data = {"train": "data/conversations.json", "images": "photos", "batch_size": 2}
    return recipe("cotraining.CoTraining", stage, "data.conversations.ConversationData", data, max_steps=5)


# Each has a stored training state, from after step 3 of 5.
STOPPED = {
    "small-lora": cotraining("small-named", "lora"),
    "small-full": cotraining("small-named", "full"),
    "paper-lora": cotraining("paper", "lora"),
    "paper-full": cotraining("paper", "full"),
    "planner": recipe(
        "planner.module.PlannerTraining",
        {"export": "export", "encoder": TEXT_ENCODER, "rank": 2, "width": 8, "layers": 1, "learning_rate": 0.05},
        "planner.data.PlannerData",
        {"encoder": TEXT_ENCODER, "wordnet": "data/wordnet", "questions": 40, "batch_size": 8},
        max_steps=5,
    ),
    "text": recipe(
        "text.sft.TextSFT",
        {"name": "data/text-model", "out": "export", "lora": LORA, "learning_rate": 0.03, "warmup_steps": 2},
        "text.data.MMReDText",
        {"questions": {"lengths": [2], "per_task": 2, "tasks": ["first_app"], "path": "mmred/set.jsonl"}},
        max_steps=5,
    ),
}
STOPPED_IN_2 = {
    "lexicon": cotraining("../2/checkpoint", "lora"),
    "crops": recipe(
        "reranking.CropScoring",
        {"export": "export", "start": "2/checkpoint", "dtype": "float32", "learning_rate": 0.02},
        "data.crops.CropData",
        {"train": PHOTOS, "batch_size": 2},
        max_steps=5,
    ),
    "planner": STOPPED["planner"],
}
# The planner's questions change with every new wording. With its gradients clipped to nothing, the steps that remain
# follow from the stored moments and schedule alone.
ON_RESUMING = {"planner": ["--trainer.gradient_clip_val=1e-20"]}

OTHERS = {
    "alignment": recipe(
        "alignment.Alignment",
        {"export": "export", "config": PAPER | {"paper": SIZES, "lora": None}},
        "data.captions.CaptionData",
        {"sources": [CAPTIONS | {"weight": 1.0, "final_weight": 0.5}], "validation": CAPTIONS, "batch_size": 4},
    ),
    "words": recipe(
        "alignment.WordAlignment",
        {"export": "export", "start": "checkpoints/small-named", "words": "data/words.txt"},
        "data.objects.ObjectData",
        {"train": PHOTOS, "validation": PHOTOS, "batch_size": 4, "cache": "features"},
    ),
    "retrieval": recipe(
        "retrieval.RetrieverWarmUp",
        {"export": "export", "config": SMALL, "train_qformer": True, "grounding": {"words": ["data/words.txt"]}},
        "data.frames.FrameData",
        {"lengths": [2], "per_task": 1, "validation_per_task": 0, "batch_size": 2},
    ),
}
