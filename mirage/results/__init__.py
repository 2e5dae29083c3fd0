"""What ``answer`` and ``search`` return."""

from mirage.media.skipped import Skipped
from mirage.results.answer import Answer, Match

__all__ = ["Answer", "Match", "Skipped"]
