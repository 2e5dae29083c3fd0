"""MMReD's training questions, as text."""

from collections import defaultdict
from dataclasses import dataclass, field
from random import Random

import lightning
from torch.utils.data import DataLoader

import mmred_env
from mirage.errors import InputError, check_positive
from mmred_env.selection import select

Batch = list[mmred_env.Sample]


@dataclass(frozen=True)
class Questions:
    """The defaults are the paper's: 24,000 questions of at most 16 steps."""

    lengths: list[int] = field(default_factory=lambda: [1, 2, 4, 8, 16])
    per_task: int = 200
    tasks: list[str] | None = None
    wording: int = 3
    """Use 1 to test on the published set in the words that were trained on."""
    seed: int = 42
    path: str | None = None
    """A set to take the questions from. By default they are generated, and none is in any test set."""

    def load(self) -> list[mmred_env.Sample]:
        try:
            if self.path:
                return select(self.path, self.lengths, self.tasks, self.per_task)
            return mmred_env.generate(
                self.lengths, self.per_task, tasks=self.tasks, split="train", seed=self.seed, wording=self.wording
            )
        except mmred_env.MMReDError as error:
            raise InputError(str(error)) from error


class MMReDText(lightning.LightningDataModule):
    """Batches of questions of one length each, which need almost no padding.

    Args:
        validation: the share of the batches that is held out.
    """

    def __init__(self, questions: Questions | None = None, batch_size: int = 8, validation: float = 0.0) -> None:
        super().__init__()
        check_positive("batch_size", batch_size)
        if not 0 <= validation <= 0.5:
            raise InputError(f"validation is a share from 0 to 0.5, not {validation!r}.")
        self.questions, self.batch_size, self.validation = questions or Questions(), batch_size, validation
        self._train: list[Batch] = []
        self._held_out: list[Batch] = []

    def setup(self, stage: str) -> None:
        rng, samples = Random(self.questions.seed), self.questions.load()
        rng.shuffle(samples)
        by_length = defaultdict(list)
        for sample in samples:
            by_length[sample.seq_len].append(sample)
        size = self.batch_size
        batches = [group[start : start + size] for group in by_length.values() for start in range(0, len(group), size)]
        rng.shuffle(batches)
        held_out = int(self.validation * len(batches))
        self._held_out, self._train = batches[:held_out], batches[held_out:]
        if self.trainer and not held_out:
            self.trainer.limit_val_batches = 0

    def train_dataloader(self) -> DataLoader:
        return DataLoader(self._train, batch_size=None, shuffle=True, collate_fn=list)  # type: ignore[arg-type]

    def val_dataloader(self) -> DataLoader:
        return DataLoader(self._held_out, batch_size=None, collate_fn=list)  # type: ignore[arg-type]

    def transfer_batch_to_device(self, batch: Batch, device: object, dataloader_idx: int) -> Batch:
        return batch  # it is still text


def messages(sample: mmred_env.Sample, *, reasoning: bool = False) -> list[dict[str, str]]:
    """The very prompt that ``mirage eval mmred`` gives."""
    turns = mmred_env.prompt(sample, reasoning=reasoning)._asdict()
    return [{"role": role, "content": text} for role, text in turns.items() if text]
