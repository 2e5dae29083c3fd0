"""Give mirage-small-mmred the default model's Llama, and a projector that spells out who is where in each frame.

python -m train.mmred.lexicon --out runs/mmred/lexicon
"""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

import torch

import mmred_env
from mirage import MirageModel
from mirage.backbones.llm import lora
from mirage.backbones.small.backbone import SmallBackbone
from mirage.model import save
from mirage.training.lexicon import add_lexicon
from mirage.training.planner.mmred_plans import IN_ROOM, VOCABULARY


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    model, default = map(MirageModel.from_pretrained, ("mirage-small-mmred", "mirage-small"))
    model.config = replace(model.config, lora=default.config.lora)
    ours, trained = (lora.parameters(one.backbone.load_llm().llama) for one in (model, default))
    for name, parameter in ours.items():
        parameter.copy_(trained[name])

    phrases = [phrase for group in VOCABULARY.alternatives() for phrase in group]
    tokens = model.encode([sample.frames()[0] for sample in mmred_env.generate([1], 2, split="train")])
    assert isinstance(model.backbone, SmallBackbone)
    add_lexicon(model.backbone, phrases, {".": 1}, tokens, lambda phrase: phrase.replace(f" {IN_ROOM.link}", ""))
    save(model, args.out, whole=False)


if __name__ == "__main__":
    main()
