"""``mirage eval NAME`` takes its flags from the module NAME here, and runs from ``mirage.cli.eval.NAME``."""

import importlib
import pkgutil

from mirage.cli.arguments.common import Commands, add_group


def add(commands: Commands) -> None:
    group = add_group(commands, "eval", "run a model on a benchmark")
    benchmarks = group.add_subparsers(dest="benchmark", required=True, metavar="BENCHMARK")
    for module in pkgutil.iter_modules(__path__):
        if module.name != "common":
            importlib.import_module(f"{__name__}.{module.name}").add(benchmarks)
