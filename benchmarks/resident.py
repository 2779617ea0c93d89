"""This process's resident memory: its peak, and whether it shrinks."""

import ctypes
import os
import re
from pathlib import Path


def _status_bytes(field: str) -> int:
    (kibibytes,) = re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kibibytes)


def restart_peak() -> int:
    """Makes the peak count from now, and returns the bytes that are resident now."""
    ctypes.CDLL(None).malloc_trim(0)  # free heap that is still resident would hide a result
    Path("/proc/self/clear_refs").write_text("5")
    return _status_bytes("VmRSS")


def peak() -> int:
    return _status_bytes("VmHWM")


def keep_freed_memory() -> None:
    """From now on glibc gives no memory back, so a repeated call has no page faults."""
    trim_threshold, mmap_max = -1, -4  # mallopt's parameters
    for parameter, value in [(trim_threshold, -1), (mmap_max, 0)]:
        if not ctypes.CDLL(None).mallopt(parameter, value):
            raise OSError("mallopt failed: the benchmark needs glibc's allocator")
    os.environ["PADDLE_COMPAT_HUGE_PAGES"] = "0"
