#!/usr/bin/env python3
"""Times checkpoints and restarts beside their floors. No peer has any.

Each round runs the floor and then Sideband, on the same file system. A figure is the median of the
rounds with their range, and a share is taken within each round.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

import report
from results import Spread

LIMIT_SECONDS = 300
SCALES = {"s": 1, "ms": 1e3, "ns": 1e9}


@dataclass
class Figure:
    title: str
    unit: str
    floor_title: str
    ours: list[float] = field(default_factory=list)
    floor: list[float] = field(default_factory=list)

    def add(self, ours: float, floor: float) -> None:
        self.ours.append(ours)
        self.floor.append(floor)

    def as_text(self) -> str:
        def spread(values: list[float], scale: float, unit: str) -> str:
            of = Spread.of([value * scale for value in values])
            return f"{of.median:.3g} {unit} ({of.low:.3g} to {of.high:.3g})"

        shares = [floor / ours for ours, floor in zip(self.ours, self.floor)]
        return (
            f"{self.title}\n"
            f"  sideband  {spread(self.ours, SCALES[self.unit], self.unit)}\n"
            f"  floor     {spread(self.floor, SCALES[self.unit], self.unit)}: {self.floor_title}\n"
            f"  speed     {spread(shares, 100, '%')} of the floor's\n"
        )


class Bench:
    def __init__(self, build: Path, parent: Path) -> None:
        self.build = build
        self.parent = parent

    def scratch(self) -> "tempfile.TemporaryDirectory[str]":
        # Or freeing the last run's files would be charged to this one.
        os.sync()
        return tempfile.TemporaryDirectory(prefix="checkpoints", dir=self.parent)

    def run(self, program: str, *words: object) -> dict[str, float]:
        """The median of the seconds that were printed under each name."""
        command = [str(word) for word in (self.build / program, *words)]
        output = subprocess.check_output(command, text=True, timeout=LIMIT_SECONDS)
        lines = [line.split() for line in output.splitlines()]
        return {
            name: statistics.median(float(seconds) for each, seconds in lines if each == name)
            for name, _ in lines
        }

    def floor(self, ranks: int, size: int) -> dict[str, float]:
        with self.scratch() as directory:
            return self.run("bench/bench-disk-floor", directory, ranks, size)

    def job(self, directory: str, ranks: int, options: str, *words: object) -> dict[str, float]:
        start = ["run", "-n", ranks, "--checkpoint-dir", directory, *options.split()]
        return self.run("tools/sideband", *start, self.build / "bench/bench-checkpoints", *words)


def measure(bench: Bench, rows: list[str], rounds: int, mebibytes: int, ranks: int) -> list[Figure]:
    large, size = f"2 ranks x {mebibytes} MiB", mebibytes << 20
    write = Figure(f"C1  Durable checkpoint, {large}", "s", "direct write and fsync")
    read = Figure(f"C1  Restart from it, {large}", "s", "direct read")
    pause = Figure(f"C2  Standstill in a background checkpoint, {large}", "s", "one memory copy")
    many = Figure(f"C3  Checkpoint of {ranks} ranks x 4 KiB", "ms", "a file for each, synced")
    idle = Figure("C4  An idle quiesce_point", "ns", "one read of the coarse clock")
    for _ in range(rounds):
        if "C1" in rows or "C2" in rows:
            floor = bench.floor(2, size)
        if "C1" in rows:
            with bench.scratch() as at:
                write.add(bench.job(at, 2, "", "state", size, 1)["checkpoint"], floor["write"])
                read.add(bench.run("tools/sideband", "restart", at)["restart"], floor["read"])
        if "C2" in rows:
            with bench.scratch() as at:
                times = bench.job(at, 2, "--checkpoint-background", "pauses", size, 1)
                pause.add(times["pause"], floor["copy"])
        if "C3" in rows or "C4" in rows:
            floor = bench.floor(ranks, 4096)
        if "C3" in rows:
            with bench.scratch() as at:
                many.add(bench.job(at, ranks, "", "state", 4096, 5)["checkpoint"], floor["write"])
        if "C4" in rows:
            with bench.scratch() as at:
                idle.add(bench.job(at, 1, "", "idle")["point"], floor["clock"])
    return [figure for figure in (write, read, pause, many, idle) if figure.ours]


def main() -> None:
    rows = ["C1", "C2", "C3", "C4"]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, required=True, help="a build folder set up with -Dbench=true")
    add("--directory", type=Path, help="on the file system to be timed (default: BUILD)")
    add("--rows", nargs="+", choices=rows, default=rows, help="default: all")
    add("--rounds", type=int, default=9, help="default: 9")
    add("--mebibytes", type=int, default=1024, help="of each rank in C1 and C2 (default: 1024)")
    add("--ranks", type=int, default=64, help="in C3 (default: 64)")
    add("--json", type=Path, help="where to write (default: BUILD/checkpoints.json)")
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.mebibytes, arguments.ranks) < 1:
        parser.error("--rounds, --mebibytes and --ranks must be at least 1")

    bench = Bench(arguments.build.resolve(), arguments.directory or arguments.build)
    figures = measure(bench, arguments.rows, arguments.rounds, arguments.mebibytes, arguments.ranks)
    print("\n".join(figure.as_text() for figure in figures))
    document = {"machine": report.machine(), "rows": [asdict(figure) for figure in figures]}
    path = arguments.json or arguments.build / "checkpoints.json"
    path.write_text(json.dumps(document, indent=2) + "\n")
    print(f"wrote {path}")


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.SubprocessError) as error:
        sys.exit(f"checkpoints.py: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
