"""Handing freed memory back to the system."""

import ctypes
import platform


def trim() -> None:
    """glibc keeps what a thread has freed for that thread's own use, and the gaps between blocks for good."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
