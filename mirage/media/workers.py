"""Decoding in other processes. Pillow holds Python's lock for part of each image, so threads alone starve a GPU.

These are plain subprocesses: multiprocessing would fork a process that holds CUDA and the index's lock, or else run the
caller's script again. Each reads one request a line, and ends when its input does.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

import numpy as np

from mirage.media import decode
from mirage.media.square import Square
from mirage.media.unreadable import UnreadableImage

_PIPE_BYTES = 2**19  # so that a picture crosses in one piece


class Workers:
    """One process for each thread that calls ``decode``."""

    def __init__(self, square: Square) -> None:
        self._square = square
        self._by_thread: dict[int, Any] = {}

    def decode(self, path: str) -> np.ndarray | None:
        """The square. None leaves the file to the caller: it is unreadable or huge, or the worker died."""
        thread = threading.get_ident()
        try:
            if thread not in self._by_thread:
                self._by_thread[thread] = None  # one that cannot start is not tried again
                self._by_thread[thread] = _start()
            if (worker := self._by_thread[thread]) is None:
                return None
            worker.stdin.write(json.dumps([path, self._square]).encode() + b"\n")
            worker.stdin.flush()
            if not json.loads(worker.stdout.readline()):
                return None
            pixels = np.empty((self._square.side, self._square.side, 3), np.uint8)
            return pixels if worker.stdout.readinto(pixels) == pixels.nbytes else None
        except (OSError, ValueError):
            _stop(self._by_thread[thread])  # its replies may be out of step with our requests
            self._by_thread[thread] = None
            return None

    def close(self) -> None:
        for worker in self._by_thread.values():
            _stop(worker)


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        pipesize=_PIPE_BYTES,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OMP_NUM_THREADS": "1"},
    )


def _stop(worker: subprocess.Popen[bytes] | None) -> None:
    if worker is not None:
        with suppress(OSError), worker:  # which closes its pipes, and waits
            worker.kill()


def _serve() -> None:
    decode.MAX_PIXELS = decode.HUGE_PIXELS  # larger ones take turns, which only the parent can see to
    for line in sys.stdin.buffer:
        path, settings = json.loads(line)
        square = Square(*settings)
        try:
            picture = square.read(path)
        except UnreadableImage:
            sys.stdout.buffer.write(b"false\n")
        else:
            sys.stdout.buffer.write(b"true\n" + square.resize(picture).tobytes())
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
