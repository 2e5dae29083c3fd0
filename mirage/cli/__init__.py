"""The ``mirage`` command. Results go to stdout, everything else to stderr."""

import io
import os
import sys
from collections.abc import Sequence

from mirage.cli.parser import build_parser
from mirage.errors import MirageError
from mirage.runtime.console import printable


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    args = build_parser(argv[:1]).parse_args(argv)
    if args.quiet:
        os.environ["MIRAGE_QUIET"] = "1"
    if isinstance(sys.stdout, io.TextIOWrapper):  # a legacy console cannot print every file name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args.run(args)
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
