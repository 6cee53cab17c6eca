"""The limits on size that all models share, as docs/limits.md states them."""

from fastmine._core.common.cgroups import memory_limit
from fastmine.errors import DataError

MAX_ROWS = 2**31 - 1
MAX_CLASSES = 10_000
_SAFE_BYTES = 2**28  # no look at the free memory is needed below this


def require_memory(n_bytes: float, what: str, advice: str = "") -> None:
    """Refuse at once, where the system would kill the process after a long wait."""
    if n_bytes > _SAFE_BYTES and n_bytes > 0.9 * (available := available_bytes()):
        raise DataError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is "
            f"available{advice and ': '}{advice}"
        )


def available_bytes() -> int:
    """Within the limits of a container or job, and of the address space."""
    import psutil

    available, process = psutil.virtual_memory().available, psutil.Process()
    used = process.memory_info()
    available = min(available, memory_limit() - used.rss)
    if hasattr(psutil, "RLIMIT_AS") and (ceiling := process.rlimit(psutil.RLIMIT_AS)[0]) >= 0:
        available = min(available, ceiling - used.vms)
    return int(max(available, 0))
