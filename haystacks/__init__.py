"""Visual Haystacks: building question sets, their files, and scoring. Needs no torch.

The names in ``__all__`` are the public interface. Submodules are private.
"""

from haystacks.builder import build, stage
from haystacks.coco import Photos, load_coco
from haystacks.errors import HaystackError
from haystacks.files import read_questions, write_questions
from haystacks.question import Question
from haystacks.scoring import is_correct, read_reply

__all__ = [
    "HaystackError",
    "Photos",
    "Question",
    "build",
    "is_correct",
    "load_coco",
    "read_questions",
    "read_reply",
    "stage",
    "write_questions",
]
