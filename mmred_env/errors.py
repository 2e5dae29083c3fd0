"""Failures that a user can mend."""


class MMReDError(ValueError):
    """A file, setting or state that cannot be used. The message names the cause and the fix."""


class InvalidQuestionError(MMReDError):
    """A question that has no single answer for these states, or that is none of the 24."""


def check_count(name: str, value: int) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < 1:
        raise MMReDError(f"{name} must be a whole number of at least 1, not {value!r}.")
