"""Failures that a user can mend. Each is also the built-in exception that a caller would expect."""

import re

MAX_CHARACTERS = 20_000


class MirageError(Exception):
    """Base of every error raised on purpose. The message names the cause and the fix."""


class InputError(MirageError, ValueError):
    """An argument, question or setting that cannot be used."""


class NotFoundError(MirageError, FileNotFoundError):
    """A folder, file or index that does not exist."""


class LoadError(MirageError, OSError):
    """A model that cannot be downloaded or read."""


class StorageError(MirageError, OSError):
    """An index that cannot be read or written."""


class ReaderError(MirageError, OSError):
    """A reader that cannot be reached, or whose reply cannot be used."""


class ContextOverflow(Exception):
    """Raised by a solver or a reader when it is given more than its model can hold."""


class MissingExtraError(MirageError, ImportError):
    """An optional dependency that is not installed."""


def needs_extra(feature: str, extra: str) -> str:
    # By its folder, since its name on PyPI is not this project's.
    return f'{feature} needs the {extra} extra: run `pip install ".[{extra}]"` in your clone of mirage-rag'


def check_positive(name: str, value: int) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < 1:
        raise InputError(f"{name} must be a whole number of at least 1, not {value!r}.")


def check_option(name: str, value: object, options: tuple[str, ...]) -> None:
    if value not in options:
        raise InputError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")


def check_text(text: str, name: str) -> str:
    """Refuse text that no model could use. Needs no model, so it can run before one loads."""
    if not isinstance(text, str):
        raise InputError(f"The {name} must be text, not {type(text).__name__}.")
    if not text.strip():
        raise InputError(f"The {name} is empty. Give some words.")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The {name} has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. Shorten it.")
    if re.search("[\ud800-\udfff]", text):
        raise InputError(f"The {name} holds bytes that are not UTF-8. Check the encoding that it was read with.")
    return text.strip()
