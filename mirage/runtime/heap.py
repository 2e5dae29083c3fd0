"""Handing freed memory back to the system."""

import ctypes
import platform

_IS_GLIBC = platform.system() == "Linux" and platform.libc_ver()[0] == "glibc"  # elsewhere, that reads the executable


def trim() -> None:
    """glibc keeps what a thread has freed for that thread's own use, and the gaps between blocks for good."""
    if _IS_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)
