"""A solver of the user's own, named as MODULE:CLASS or FILE.py:CLASS."""

import importlib
import inspect
import os
import runpy
import sys
from pathlib import Path
from typing import Any

from mirage.errors import InputError
from mirage.evaluation.solver import Solver


def load(name: str, options: dict[str, Any], *, device: str | None, batch_size: int) -> Solver:
    solver_class = _find(name)
    signature = inspect.signature(solver_class)
    if device and "device" in signature.parameters:  # or else it is meant for a baseline's model
        options = {"device": device, **options}
    try:
        signature.bind(**options)
    except TypeError as error:
        raise InputError(f"Cannot make {name}{signature}: {error}. Check --option and --model.") from None
    solver = solver_class(**options)
    if batch_size > 1:
        solver.batch_size = batch_size
    return solver


def _find(name: str) -> type[Solver]:
    source, _, attribute = name.rpartition(":")
    file = Path(source).expanduser().absolute() if source.endswith(".py") else None
    # As `python FILE.py` and `python -m MODULE` would have it.
    sys.path += [str(file.parent), os.getcwd()] if file else [os.getcwd()]
    try:
        names = runpy.run_path(str(file)) if file else vars(importlib.import_module(source))
    except (ImportError, OSError, ValueError) as error:
        raise InputError(f"Cannot import the solver {name}: {error}. Give MODULE:CLASS or FILE.py:CLASS.") from error
    found = names.get(attribute)
    if not (isinstance(found, type) and issubclass(found, Solver)):
        raise InputError(f"{source} has no class {attribute} that subclasses mirage.evaluation.Solver.")
    return found
