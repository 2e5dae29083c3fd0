"""Have the detail reader caption the training photos, few of which have captions, and write them in COCO's format.

    python -m train.small.captions --coco COCO --out runs/small/captions.json

They are model-labelled. A stopped run goes on where it was.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

import torch
from torch.utils.data import DataLoader, Dataset

from mirage.backbones import checkpoint
from mirage.backbones.llm.files import load_language_model
from mirage.backbones.llm.language_model import LanguageModel
from mirage.backbones.vision.pixels import Preprocessing
from mirage.runtime import hub
from mirage.runtime.console import progress
from mirage.runtime.devices import choose_device, choose_dtype

REQUEST = "Provide a one-sentence caption for the provided image."
MAX_TOKENS = 32


class Photos(Dataset[torch.Tensor]):
    def __init__(self, files: list[Path], preprocessing: Preprocessing) -> None:
        self._files, self._preprocessing = files, preprocessing

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, number: int) -> torch.Tensor:
        return self._preprocessing.resize(self._preprocessing.read(str(self._files[number])))


def caption(llm: LanguageModel, pixels: torch.Tensor) -> list[str]:
    assert llm.detail is not None
    views = torch.cat([llm.detail.embed(some) for some in pixels.split(64)])
    prompts = torch.cat([llm.embed(llm.prompt.turn([llm.prompt.image(view)], REQUEST)) for view in views])
    replies = llm.llama.generate(
        inputs_embeds=prompts,
        attention_mask=torch.ones(prompts.shape[:2], dtype=torch.long, device=prompts.device),
        max_new_tokens=MAX_TOKENS,
        do_sample=False,
        eos_token_id=llm.stop_ids,
        pad_token_id=llm.stop_ids[0],
    )
    return [llm.prompt.decode(ids).partition(". ")[0].rstrip(".") + "." for ids in replies.tolist()]


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--coco", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()

    device = choose_device(None)
    name = checkpoint.default_config().llm
    llm = load_language_model(hub.fetch(name, option="llm"), choose_dtype(None, device), device)
    assert llm.detail is not None
    images = json.loads((args.coco / "annotations" / "instances_train2017.json").read_bytes())["images"]
    done = json.loads(args.out.read_bytes())["annotations"] if args.out.exists() else []
    photos = Photos(
        [args.coco / "train2017" / image["file_name"] for image in images[len(done) :]], llm.detail.preprocessing
    )
    batch, workers = (4, 0) if device.type == "cpu" else (512, 7)
    args.out.parent.mkdir(parents=True, exist_ok=True)
    with progress("Captioning", len(photos)) as bar:
        for pixels in DataLoader(photos, batch, num_workers=workers):
            for text in caption(llm, pixels):
                done.append({"image_id": images[len(done)]["id"], "caption": text})
            draft = args.out.with_suffix(".new")
            draft.write_text(json.dumps({"images": images, "annotations": done}))
            draft.replace(args.out)
            bar.update(len(pixels))


if __name__ == "__main__":
    main()
