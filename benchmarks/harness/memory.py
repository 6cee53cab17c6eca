"""Peak resident memory of a call, native allocations included."""

import ctypes
import gc
import os
import re
from contextlib import suppress
from pathlib import Path

_TBBMALLOC_CLEAN_ALL_BUFFERS = 0


def reset_peak():
    """Restart the high-water mark and return it in bytes, or None without Linux and glibc."""
    gc.collect()
    try:
        _release_free_pages()
        Path("/proc/self/clear_refs").write_text("5")
    except (AttributeError, OSError):
        return None
    return peak()


def peak():
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.search(r"VmHWM:\s*(\d+) kB", status)[1])


def _release_free_pages():
    # A call could reuse the pages that an allocator has kept without raising the mark.
    with suppress(OSError):
        tbb = ctypes.CDLL("libtbbmalloc.so.2", os.RTLD_NOLOAD)
        tbb.scalable_allocation_command(_TBBMALLOC_CLEAN_ALL_BUFFERS, None)
    ctypes.CDLL("libc.so.6").malloc_trim(0)
