"""Text and JSON files as people save them, with errors that say which entry of which file is wrong."""

import json
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mirage.errors import InputError, MirageError, NotFoundError


def read_text(path: Path) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark. Line breaks become line feeds."""
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
    except FileNotFoundError as error:
        raise NotFoundError(f"{path} does not exist.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not Unicode text (see byte {error.start:,}). Save it as UTF-8.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path) -> Any:
    return _parse(read_text(path), path)


def read_records(path: Path) -> list[Any]:
    """The entries of a JSON list, or the lines of a JSON Lines file, whatever the file is called."""
    text = read_text(path)
    if text.lstrip().startswith("["):
        return _parse(text, path)
    # Not splitlines(), which also breaks at characters that JSON allows inside a string.
    lines = enumerate(text.split("\n"))
    return [_parse(line, path, lines_before) for lines_before, line in lines if line.strip()]


def read_keyed(path: Path) -> dict[str, Any]:
    """A JSON object from ids to entries."""
    if not isinstance(entries := read_json(path), dict):
        raise InputError(f"{path} must hold one JSON object, not a {type(entries).__name__}.")
    return entries


def _parse(text: str, path: Path, lines_before: int = 0) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        where = f"line {lines_before + error.lineno}, column {error.colno}"
        raise InputError(f"{path} is not valid JSON at {where}: {error.msg}.") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to be a data set.") from error


@contextmanager
def located(path: Path, entry: str) -> Iterator[None]:
    """Report whatever a malformed entry raises as an error that points to it."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{path}, {entry}: the key {error} is missing.") from error
    except InputError as error:
        raise InputError(f"{path}, {entry}: {error}") from error
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"{path}, {entry}: a value is not of the kind this format has there ({error}).") from error


def as_text(value: object) -> str:
    """Exports turn an answer such as "2" into a number; anything else that is not a string is a mistake."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise InputError(f"Expected text, not {value!r:.60}.")
    return str(value)


def folded(text: str) -> str:
    """In lower case, with single spaces, and with the ü that a Mac stores as two characters as one."""
    return " ".join(unicodedata.normalize("NFC", text.lower()).split())


def as_pages(value: object) -> list[int]:
    """Page numbers. Exports write them as text, as 2.0, or the whole list as one string."""
    listed = re.findall(r"[^\s,;\[\]'\"]+", value) if isinstance(value, str) else value
    pages = [as_text(page).strip() for page in (listed if isinstance(listed, list) else [listed])]
    if not all(re.fullmatch(r"\d{1,9}(\.0+)?", page) for page in pages):
        raise InputError(f"Expected page numbers, such as [2, 3], not {value!r:.60}.")
    return [int(float(page)) for page in pages]


def check_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise NotFoundError(f"{folder} is not a folder. Give the folder that holds the images.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A name to write to, which takes the place of ``path`` only once it is whole."""
    partial = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except MirageError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
