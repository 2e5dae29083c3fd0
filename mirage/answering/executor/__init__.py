"""Running a bound plan. Each file registers the steps that it runs."""

from mirage.answering.executor import aggregating, best, comparing, listing, scanning, tallying  # noqa: F401
from mirage.answering.executor.dispatch import execute

__all__ = ["execute"]
