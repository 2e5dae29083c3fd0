from functools import singledispatch

from mirage.answering.collection import IndexCollection
from mirage.answering.inference.result import Result
from mirage.plans.language import Plan


@singledispatch
def execute(plan: Plan, collection: IndexCollection) -> Result:
    """The collection carries the caller's options."""
    raise NotImplementedError(f"No step is registered for {type(plan).__name__}.")
