"""Failures that a user can mend. Each is also the built-in exception that a caller would expect."""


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


class MissingExtraError(MirageError, ImportError):
    """An optional dependency that is not installed."""


def needs_extra(feature: str, extra: str) -> str:
    return f"{feature} needs the {extra} extra: pip install 'mirage-rag[{extra}]'"


def check_positive(name: str, value: int) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < 1:
        raise InputError(f"{name} must be a whole number of at least 1, not {value!r}.")


def check_option(name: str, value: object, options: tuple[str, ...]) -> None:
    if value not in options:
        raise InputError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")
