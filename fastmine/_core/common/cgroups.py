"""The limits that Linux's control groups, of version 1 or 2, put on this process.

A container's limit is at the top of what the process can see. Slurm's and systemd's are further
down, and every group between the top and the process's own one binds it.
"""

from collections.abc import Iterator
from contextlib import suppress
from math import ceil, inf
from pathlib import Path

_PROC = Path("/proc/self")


def memory_limit() -> float:
    """The limit on memory in bytes, or infinity."""
    files = ("memory.max", "memory.limit_in_bytes")
    limits = (n for folder in _folders("memory") for file in files for n in _numbers(folder / file))
    return min(limits, default=inf)


def core_limit() -> float:
    """The quota of processor time in whole cores, or infinity."""
    limit, files = inf, ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    for folder in _folders("cpu"):
        match [n for file in files for n in _numbers(folder / file)]:
            case [quota, period] if quota > 0:
                limit = min(limit, ceil(quota / period))
    return limit


def _folders(controller: str) -> Iterator[Path]:
    """The folders of the process's group and of all groups above it."""
    groups: dict[str, Path] = {}  # by controller, or under "" in version 2
    for line in _lines(_PROC / "cgroup"):
        _, controllers, path = line.split(":", 2)
        groups |= dict.fromkeys(controllers.split(","), Path(path))
    for line in _lines(_PROC / "mountinfo"):
        fields, _, system = line.partition(" - ")
        if system.startswith("cgroup2 "):
            group = groups.get("")
        elif system.startswith("cgroup ") and controller in system.split()[-1].split(","):
            group = groups.get(controller)
        else:
            continue
        root, top = map(Path, fields.split()[3:5])
        below = group.relative_to(root) if group and group.is_relative_to(root) else Path()
        yield from (top / each for each in (below, *below.parents))


def _numbers(file: Path) -> list[int]:
    """The integers in a file. The list is empty if the file does not exist, or says "max"."""
    with suppress(ValueError):
        return [int(word) for line in _lines(file) for word in line.split()]
    return []


def _lines(file: Path) -> list[str]:
    with suppress(OSError):
        return file.read_text(errors="surrogateescape").splitlines()
    return []
