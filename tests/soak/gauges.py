"""Samples of what processes and directories hold, and whether that has grown."""

import os
from pathlib import Path

from harness import process_field

Sample = dict[str, int]

MEMORY = "KiB of memory"

# An allocator's free lists come and go by about this much.
MEMORY_SLACK_KIB = 48


def holdings(title: str, pid: int) -> Sample:
    process = Path(f"/proc/{pid}")
    return {
        f"{title}: descriptors": len(os.listdir(process / "fd")),
        f"{title}: threads": int(process_field(pid, "Threads")),
        f"{title}: children": len((process / f"task/{pid}/children").read_text().split()),
        f"{title}: shared mappings": (process / "maps").read_text().count("s 0"),
        f"{title}: {MEMORY}": int(process_field(pid, "Anonymous", "smaps_rollup")),
    }


def files_in(title: str, top: Path) -> Sample:
    return {f"{title}: files": sum(len(dirs) + len(files) for _, dirs, files in os.walk(top))}


def cpu_seconds(pid: int) -> float:
    """With those of the children that it has reaped."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def growth(samples: list[Sample]) -> dict[str, tuple[int, int]]:
    """The gauges whose floor in the last quarter is above their level in the second, with both.

    The first quarter is for warming up. A floor leaves out what was only in use for a moment.
    """
    quarter = len(samples) // 4
    grown = {}
    for gauge in samples[0]:
        early = [each[gauge] for each in samples[quarter : 2 * quarter]]
        late = min(each[gauge] for each in samples[-quarter:])
        level, slack = (min(early), MEMORY_SLACK_KIB) if MEMORY in gauge else (max(early), 0)
        if late > level + slack:
            grown[gauge] = level, late
    return grown
