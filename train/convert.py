"""The same as `mirage convert`."""

import sys

from mirage.cli import main

if __name__ == "__main__" and (status := main(["convert", *sys.argv[1:]])):
    sys.exit(status)
