"""Generated questions, in batches."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import lightning
import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, Dataset

from mirage.query.config import NO_PLAN
from mirage.query.network import Inputs, Pieces
from mirage.runtime import hub
from mirage.training.planner.examples import Examples
from mirage.training.planner.labelling import KINDS, LISTS, Example

IGNORED = -100
TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


class Batch(NamedTuple):
    inputs: Inputs
    forms: Tensor  # [questions]
    tags: Tensor  # [questions, words]
    kinds: Tensor  # [questions, steps]: the opening token, then the plan
    fillers: Tensor  # [questions, steps, words]: true where the word fills the token's slot


def collate(examples: Sequence[Example], pieces: Pieces) -> Batch:
    def padded(rows: list[list[int]]) -> Tensor:
        return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=IGNORED)

    tags = padded([list(example.tags) for example in examples])
    kinds = padded([[KINDS.index(kind) for kind, _ in [(NO_PLAN, []), *example.plan]] for example in examples])
    fillers = torch.zeros(*kinds.shape, tags.shape[1], dtype=torch.bool)
    for row, example in enumerate(examples):
        for step, (_, positions) in enumerate(example.plan, start=1):
            if positions:
                fillers[row, step, positions] = True
    forms = torch.tensor([example.form for example in examples])
    return Batch(pieces([example.words for example in examples]), forms, tags, kinds, fillers)


def whole_words(folder: Path) -> set[str]:
    """Those that a tokenizer holds in one piece."""
    pieces = Tokenizer.from_file(str(folder / "tokenizer.json")).get_vocab()
    starts = {piece[1:] for piece in pieces if piece.startswith("\u2581")}  # SentencePiece's sign for a space
    return {piece.lower() for piece in starts or pieces if piece.isalpha()}


class Steps(Dataset[list[Batch]]):
    """Each item is one step's questions, split by length into batches that need little padding."""

    def __init__(self, examples: Examples, pieces: Pieces, size: int, splits: int) -> None:
        self._examples, self._pieces, self._size, self._splits = examples, pieces, size, splits

    def __len__(self) -> int:
        return len(self._examples) // self._size

    def __getitem__(self, step: int) -> list[Batch]:
        examples = [self._examples[step * self._size + number] for number in range(self._size)]
        examples.sort(key=lambda example: self._pieces.count(example.words))
        size = -(-self._size // self._splits)
        return [collate(examples[start : start + size], self._pieces) for start in range(0, self._size, size)]


class PlannerData(lightning.LightningDataModule):
    def __init__(
        self,
        encoder: str = TEXT_ENCODER,
        wordnet: Path = Path("/usr/share/wordnet"),
        questions: int = 500_000,
        batch_size: int = 128,
        splits: int = 1,
        workers: int = 0,
        seed: int = 0,
        coco: Path | None = None,
        house: float = 0.0,
        leave_out: Sequence[str] = (),
        image_encoder: str | None = None,
    ) -> None:
        """
        Args:
            encoder: the model's text encoder, for its tokenizer.
            wordnet: the folder of WordNet 3's data files.
            questions: how many to generate. Train for one epoch: none is seen twice.
            splits: of each batch, by length. Several save time on a CPU, and cost it on a GPU.
            coco: a folder with people's words: ``questions/train2017.jsonl`` and COCO's training captions.
            house: the share of questions about people in rooms, most of them composed from the whole plan language.
            leave_out: MMReD tasks. No question has the plan of one, in any wording.
            image_encoder: a Hub id or folder with a ``tokenizer.json``. Its words, in any language, are never mended.
        """
        super().__init__()
        self._encoder, self._wordnet, self._questions, self._seed = encoder, wordnet, questions, seed
        self._house, self._leave_out, self._image_encoder = house, leave_out, image_encoder
        self._batch_size, self._splits, self._workers, self._coco = batch_size, splits, workers, coco

    def setup(self, stage: str) -> None:
        self._pieces = Pieces(encoder := hub.fetch(self._encoder, option="planner"), LISTS)
        self._examples = Examples(self._wordnet, self._questions, self._seed, self._coco, self._house, self._leave_out)
        words = whole_words(hub.fetch(self._image_encoder, option="encoder")) if self._image_encoder else set()
        self.spelling = self._examples.lexicon.spelling(whole_words(encoder), words)

    def train_dataloader(self) -> DataLoader[list[Batch]]:
        steps = Steps(self._examples, self._pieces, self._batch_size, self._splits)
        return DataLoader(steps, batch_size=None, num_workers=self._workers)
