"""The cores and memory that this process may use, which in a container are not the host's."""

import math
import os
import sys
from pathlib import Path, PurePosixPath

lazy import psutil

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIPS = Path("/proc/self/cgroup")


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        limits = [len(os.sched_getaffinity(0))]
    else:
        limits = [os.cpu_count() or 1]
    for folder in _groups("cpu"):
        version_2 = _numbers(folder / "cpu.max")
        version_1 = _numbers(folder / "cpu.cfs_quota_us") + _numbers(folder / "cpu.cfs_period_us")
        match version_2 or version_1:
            case [quota, period]:
                limits.append(math.ceil(quota / period))
    return min(limits)


def usable_memory() -> int:
    """In bytes."""
    limits = [_installed_memory()]
    for folder in _groups("memory"):
        limits += _numbers(folder / "memory.max")
        limits += _numbers(folder / "memory.limit_in_bytes")
    return min(limits)


def _installed_memory() -> int:
    if sys.platform == "win32":
        return int(psutil.virtual_memory().total)
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def _groups(controller: str) -> list[Path]:
    """The folders of this process's control groups and their parents, whose limits hold too."""
    mounts = {"": CGROUPS, controller: CGROUPS / controller}  # in cgroup v2, and in v1
    folders = list(mounts.values())
    for line in _read(MEMBERSHIPS).splitlines():
        _, controllers, path = line.split(":", 2)
        group = PurePosixPath(path.lstrip("/"))
        for name in mounts.keys() & controllers.split(","):
            folders += [mounts[name] / part for part in (group, *group.parents)]
    return list(dict.fromkeys(folders))


def _numbers(file: Path) -> list[int]:
    """Without "max" and -1, which stand for no limit."""
    return [int(word) for word in _read(file).split() if word.isdecimal()]


def _read(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""


def keep_freed_memory() -> None:
    """For a loop that takes and frees a few megabytes at each turn.

    Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise the system
    would clear new pages each time, which takes up to a sixth of such a loop's time.
    """
    bytes(30_000_000)
