"""Which images show which things, from a spreadsheet."""

from __future__ import annotations

import csv
import io
from pathlib import Path

import numpy as np

from haystacks import Photos
from mirage.errors import InputError
from mirage.formats.files import read_text


def read_labels(path: Path) -> Photos:
    """A CSV file with the columns ``image`` and ``label``, and a row for each thing in each image.

    An image is taken to lack whatever it has no row for. One that shows none of the things has an empty label.
    """
    text = read_text(path).lstrip()
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    try:
        heading, *rows = [[cell.strip() for cell in row] for row in csv.reader(io.StringIO(text), delimiter=delimiter)]
        columns = [[name.lower() for name in heading].index(name) for name in ("image", "label")]
    except (csv.Error, ValueError) as error:
        raise InputError(f"{path} must be a CSV file whose first row names the columns image and label.") from error
    pairs = [[row[column] if column < len(row) else "" for column in columns] for row in rows if any(row)]
    if unnamed := [label for image, label in pairs if not image]:
        raise InputError(f"{path} has the label {unnamed[0]!r} with no image. Name the file in every row.")
    images = {image: row for row, image in enumerate(dict.fromkeys(image for image, _ in pairs))}
    classes = sorted({label.lower() for _, label in pairs if label})
    holds = np.zeros((len(images), len(classes)), dtype=bool)
    for image, label in pairs:
        if label:
            holds[images[image], classes.index(label.lower())] = True
    return Photos([image.replace("\\", "/") for image in images], classes, holds)
