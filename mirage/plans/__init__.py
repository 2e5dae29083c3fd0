"""Write a scan plan yourself, and pass it to ``MirageModel.answer`` as ``plan``. See docs/scan.md.

>>> print(Count(Shows("bicycle") & ~Shows("helmet")))
Count the images where "bicycle" is seen and "helmet" is not seen.
"""

from mirage.plans.language import (
    All,
    Any,
    At,
    Compare,
    Count,
    CountNever,
    Date,
    Distinct,
    First,
    HowMany,
    Last,
    Least,
    List,
    Most,
    Never,
    Next,
    Plan,
    Position,
    Previous,
    Read,
    Shows,
    Some,
    Variable,
    Which,
)
from mirage.plans.storing import from_dict, to_dict

__all__ = [
    "All",
    "Any",
    "At",
    "Compare",
    "Count",
    "CountNever",
    "Date",
    "Distinct",
    "First",
    "HowMany",
    "Last",
    "Least",
    "List",
    "Most",
    "Never",
    "Next",
    "Plan",
    "Position",
    "Previous",
    "Read",
    "Shows",
    "Some",
    "Variable",
    "Which",
    "from_dict",
    "to_dict",
]
