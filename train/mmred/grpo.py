"""GRPO on MMReD: python train/mmred/grpo.py --config train/mmred/grpo.yaml"""

import sys

from jsonargparse import auto_cli

from mirage.errors import MirageError
from mirage.training.text.grpo import train_grpo

if __name__ == "__main__":
    try:
        auto_cli(train_grpo, as_positional=False)
    except MirageError as error:
        sys.exit(str(error))
