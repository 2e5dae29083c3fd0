"""Spreadsheets about images: their columns, and which images show which things."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from haystacks import Photos
from mirage.errors import InputError
from mirage.formats.files import folded, read_text

_FENCE = "```"  # which ends a table that was copied from a chat


def read_table(path: Path, needed: Sequence[str], optional: Sequence[str] = ()) -> list[list[str]]:
    """These columns of a CSV file, from the row that names them on. A cell that is not there is empty."""
    text = read_text(path)
    for delimiter in ",;\t|":
        try:
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            rows = [[cell.strip() for cell in row] for row in reader]
        except csv.Error as error:
            raise InputError(f"{path} is not a CSV file: {error}.") from error
        for number, row in enumerate(rows):
            if set(needed) <= set(heading := [name.lower() for name in row]):
                body = [cells for cells in rows[number + 1 :] if any(cells) and cells != [_FENCE]]
                if spilt := next((cells for cells in body if any(cells[len(heading) :])), None):
                    raise InputError(
                        f"{path} has more cells than columns in the row for {spilt[0]!r}. "
                        f"Put quotation marks around any cell that holds {delimiter!r}."
                    )
                records = (dict(zip(heading, cells, strict=False)) for cells in body)
                return [[record.get(name, "") for name in (*needed, *optional)] for record in records]
    names = f"{', '.join(needed[:-1])} and {needed[-1]}"
    raise InputError(f"{path} must be a CSV file whose first row names the columns {names}.")


def read_labels(path: Path) -> Photos:
    """A CSV file with the columns ``image`` and ``label``, and a row for each thing in each image.

    An image is taken to lack whatever it has no row for. One that shows none of the things has an empty label.
    """
    pairs = [(image.replace("\\", "/"), label) for image, label in read_table(path, ("image", "label"))]
    if unnamed := [label for image, label in pairs if not image]:
        raise InputError(f"{path} has the label {unnamed[0]!r} with no image. Name the file in every row.")
    return labels_of(pairs)


def labels_of(pairs: Sequence[tuple[str, str]]) -> Photos:
    images = {image: row for row, image in enumerate(dict.fromkeys(image for image, _ in pairs))}
    pairs = [(image, folded(label)) for image, label in pairs]
    classes = sorted({label for _, label in pairs if label})
    holds = np.zeros((len(images), len(classes)), dtype=bool)
    for image, label in pairs:
        if label:
            holds[images[image], classes.index(label)] = True
    return Photos(list(images), classes, holds)
