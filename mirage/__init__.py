"""Ask a question of thousands of images, and see the images the answer rests on.

The names in ``__all__`` are public. docs/api.md lists the few submodules that are too.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mirage.errors import MirageError
from mirage.results import Answer, Match, Skipped

if TYPE_CHECKING:
    from mirage.config import MirageConfig
    from mirage.index.view import Index
    from mirage.model import MirageModel
    from mirage.readers.reader import Reader

__version__ = "0.1.0"
__all__ = ["Answer", "Index", "Match", "MirageConfig", "MirageError", "MirageModel", "Reader", "Skipped"]

# `mirage --help` must not wait for what these import.
_LAZY = {
    "MirageConfig": "mirage.config",
    "Reader": "mirage.readers.reader",
    "Index": "mirage.index.view",
    "MirageModel": "mirage.model",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(import_module(_LAZY[name]), name)
    raise AttributeError(f"module 'mirage' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
