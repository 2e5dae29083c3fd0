"""Keeping what is derived from a user's images from the machine's other accounts."""

from contextlib import suppress
from pathlib import Path

FOLDER_MODE, FILE_MODE = 0o700, 0o600


def make_folder(folder: Path) -> None:
    """A new folder is its owner's alone. One that exists may have other uses, and is left as it is."""
    folder.mkdir(FOLDER_MODE, parents=True, exist_ok=True)


def restrict(path: Path) -> None:
    with suppress(PermissionError):  # on a file system that has no modes, such as a memory card's
        path.chmod(FOLDER_MODE if path.is_dir() else FILE_MODE)


def touch(file: Path) -> Path:
    """``file``, made ready for private content, wherever it lies."""
    file.touch(FILE_MODE)
    if file.is_file():  # and not a device, such as /dev/stdout
        restrict(file)
    return file


def file_mode(folder: Path) -> int:
    """For a new file in ``folder``, so that an owner who has opened that to others need not do so again."""
    return folder.stat().st_mode & 0o666


def inherit(file: Path) -> None:
    with suppress(PermissionError):
        file.chmod(file_mode(file.parent))
