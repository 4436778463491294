#!/usr/bin/env python3
"""Times Sideband, its peers and the floor, in turn, on loopback.

Each figure is a median over the rounds, with the lowest and highest in brackets. Each ratio says
how many times as fast as the best peer a contender was, taken round by round. The exit status is
1 if a run failed or Sideband damaged output; a missed goal is only reported, as is a peer that
hangs where another finishes. A peer that another has clearly beaten in each of the first two
rounds runs no more of them.
"""

import argparse
import json
import math
import resource
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NoReturn

import lines
import report
from contenders import CONTENDERS, Build, Contender, Role
from process import Finished, RunFailed, TimedOut, run
from results import ROUNDS_BEFORE_DROPPING, Result
from rows import CURVES, PRINTING, TARGETS, WIDE, Row

RESULT_PREFIX = '{"operations"'
DAMAGE_PREFIX = '{"torn_lines"'
DESCRIPTORS_FOR_THE_LARGEST_JOB = 8192


def record_in(output: str, prefix: str) -> str:
    for line in output.splitlines():
        if line.startswith(prefix):
            return line
    raise RunFailed(f"printed no result: {output}")


@dataclass(frozen=True)
class Runner:
    """Measures one row."""

    build: Build
    row: Row
    rounds: int
    seconds: float
    limit_seconds: float

    def attempt(self, contender: Contender, batches: int, checked: bool) -> Finished:
        workload = self.row.workload
        with tempfile.TemporaryDirectory() as scratch:
            pipeline = self.build.pipeline(contender, workload, batches, scratch)
            if checked:
                numbers = map(str, (workload.ranks, workload.size, workload.window))
                pipeline.append([sys.executable, lines.__file__, *numbers, contender.line, scratch])
            elif workload.pattern in PRINTING:
                pipeline.append(["sh", "-c", "exec cat >/dev/null"])
            # MPICH 4.0 on TCP often hangs in MPI_Finalize.
            last_words = RESULT_PREFIX if contender.role is Role.PEER else None
            return run(pipeline, self.limit_seconds, last_words)

    def execute(self, contender: Contender, batches: int = 1, checked: bool = False) -> Finished:
        """Forgives a peer the occasional hang that in our own programs would be a bug to report."""
        try:
            return self.attempt(contender, batches, checked)
        except TimedOut:
            if contender.role is not Role.PEER:
                raise
            print(f"{contender.name} timed out; trying once more", file=sys.stderr)
            return self.attempt(contender, batches, checked)

    def run_once(self, contender: Contender, batches: int) -> tuple[float, int]:
        """Gives the cost, and the operations that it paid for."""
        if not self.row.workload.measures_itself:
            return sum(self.execute(contender).seconds for _ in range(batches)), batches
        outcome = json.loads(record_in(self.execute(contender, batches).output, RESULT_PREFIX))
        return outcome["cost"], outcome["operations"]

    def damage_by(self, contender: Contender) -> lines.Damage:
        """A run of its own, since a reader that checks would set the pace of a timed one."""
        output = self.execute(contender, checked=True).output
        return lines.Damage(**json.loads(record_in(output, DAMAGE_PREFIX)))

    def calibrate(self, contender: Contender) -> int:
        """Finds how many batches fill a run: speeds differ too much for one count to suit all."""
        batches = 1
        while self.seconds > 0 and self.row.workload.is_repeated:
            taken, _ = self.run_once(contender, batches)
            estimate = max(round(batches * self.seconds / taken), 1)
            if taken >= self.seconds / 10:
                return estimate
            batches = estimate // 3
        return batches

    def measure(self, contenders: list[Contender]) -> Result:
        result = Result(self.row, {contender: [] for contender in contenders})
        batches: dict[Contender, int] = {}
        for number in range(self.rounds):
            if number == ROUNDS_BEFORE_DROPPING:
                result.drop_slow_peers()
            # Each round starts with the next contender, so that none always goes first.
            first = number % len(contenders)
            for contender in contenders[first:] + contenders[:first]:
                if contender in result.failures or contender in result.dropped:
                    continue
                try:
                    if number == 0:
                        batches[contender] = self.calibrate(contender)
                        if self.row.workload.pattern in PRINTING:
                            result.damage[contender] = self.damage_by(contender)
                    cost, operations = self.run_once(contender, batches[contender])
                    result.timings[contender].append(cost / operations)
                except RunFailed as failure:
                    result.failures[contender] = str(failure)
                    if isinstance(failure, TimedOut):
                        result.hung.add(contender)
                    del result.timings[contender]
        return result


def allow_large_jobs() -> None:
    """A launcher holds several descriptors for each rank, and not all raise their own limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = max(soft, min(hard, DESCRIPTORS_FOR_THE_LARGEST_JOB))
    resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def matches(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, required=True, help="a build folder set up with -Dbench=true")
    add("--wide", action="store_true", help="try every interface, and more patterns and scales")
    add("--rows", nargs="+", default=["*"], metavar="GLOB", help="such as T1 or 'stream-*'")
    add("--contenders", nargs="+", default=["*"], metavar="GLOB", help="such as 'sideband*' floor")
    add("--rounds", type=int, help="default: 9 for a target ratio, or else 3")
    add(
        "--seconds",
        type=float,
        help="to time in each run (default: 0.25 for a target, or else 0.05)",
    )
    add("--limit", type=float, help="seconds before a run is stopped (default: 30 for most rows)")
    add("--json", type=Path, help="where to write (default: BUILD/results.json)")
    add("--charts", type=Path, metavar="FOLDER", help="where to draw the curves, with matplotlib")
    arguments = parser.parse_args()

    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if (
        not 0
        <= (arguments.seconds or 0)
        < (math.inf if arguments.limit is None else arguments.limit)
    ):
        parser.error("--seconds must be from 0 to below --limit")
    arguments.table = WIDE if arguments.wide else TARGETS + CURVES
    arguments.json = arguments.json or arguments.build / "results.json"

    for globs, names in (
        (arguments.rows, [row.name for row in arguments.table]),
        (arguments.contenders, sorted({contender.name for contender in CONTENDERS})),
    ):
        for glob in globs:
            if not any(fnmatchcase(name, glob) for name in names):
                parser.error(f"'{glob}' matches none of: {' '.join(names)}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    build = Build(arguments.build)
    allow_large_jobs()
    wanted = [each for each in CONTENDERS if matches(each.name, arguments.contenders)]

    setting = {
        "machine": report.machine(),
        "versions": build.versions,
        "method": {"command": shlex.join(sys.argv[1:])},
    }
    for heading, facts in setting.items():
        print(f"{heading}: " + ", ".join(f"{name} {value}" for name, value in facts.items()))

    results = []
    for row in arguments.table:
        entrants = [each for each in wanted if each.enters(row)]
        built = [each for each in entrants if build.has(each)]
        if not built or not matches(row.name, arguments.rows):
            continue
        rounds = arguments.rounds or row.rounds
        seconds = row.seconds if arguments.seconds is None else arguments.seconds
        limit = arguments.limit or row.limit_seconds + 2 * seconds
        results.append(Runner(build, row, rounds, seconds, limit).measure(built))
        results[-1].skipped = [each.name for each in entrants if each not in built]
        print("\n" + report.as_text(results[-1]), flush=True)
        # After every row, so that an interrupted sweep keeps what it has.
        document: dict[str, object] = {**setting, "rows": [*map(report.as_json, results)]}
        arguments.json.write_text(json.dumps(document, indent=2) + "\n")

    if not results:
        sys.exit("run.py: none of those contenders can run those rows")
    print(f"\nwrote {arguments.json}")
    if arguments.charts:
        # Only here, so that the rest needs nothing beyond Python itself.
        import charts

        for path in charts.draw(results, arguments.charts):
            print(f"wrote {path}")
    return int(any(result.is_spoiled() or result.we_damaged_output() for result in results))


def exit_with(program: Callable[[], int]) -> NoReturn:
    try:
        sys.exit(program())
    except OSError as error:
        sys.exit(f"{Path(sys.argv[0]).name}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    exit_with(main)
