"""The learned reader of questions: from a question's text to what to find, and to a plan where it needs a scan."""

from mirage.planner.planner import Planner

__all__ = ["Planner"]
