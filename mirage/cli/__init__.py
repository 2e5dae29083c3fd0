"""The ``mirage`` command. Results go to stdout, everything else to stderr."""

import importlib
import io
import os
import sys
from collections.abc import Sequence

from mirage.cli.parser import build_parser
from mirage.errors import MirageError


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    from mirage.console import printable

    if args.quiet:
        os.environ["MIRAGE_QUIET"] = "1"
    if isinstance(sys.stdout, io.TextIOWrapper):  # a legacy console cannot print every file name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # Imported only now, so that --help does not wait for torch.
        importlib.import_module(f"mirage.cli.{args.command}").run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("\nStopped. An index on disk keeps what was encoded; run again to go on.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (MirageError, OSError) as error:
        print(f"mirage: {printable(error)}", file=sys.stderr)
        return 1
    return 0
