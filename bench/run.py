#!/usr/bin/env python3
"""Times Sideband, its peers and the floor, in turn, on loopback.

Each figure is a median over the rounds, with the lowest and highest in brackets. Each ratio says
how many times as fast as the best peer a contender was, taken round by round. The exit status is
1 if a run failed; a missed goal is only reported.
"""

import argparse
import json
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import report
from contenders import CONTENDERS, Build, Contender, Role
from process import RunFailed, TimedOut, output_of
from results import ROUNDS_FOR_A_VERDICT, Result
from rows import TARGETS, WIDE, Row, Workload

RESULT_PREFIX = '{"messages"'


@dataclass(frozen=True)
class Runner:
    build: Build
    rounds: int
    seconds: float
    limit_seconds: float

    def output_of_peer(self, command: list[str]) -> str:
        """Forgives the hangs that in our own programs would be bugs to report.

        Open MPI's launcher hangs now and then, and MPICH 4.0 on TCP often does in MPI_Finalize.
        """
        try:
            return output_of(command, self.limit_seconds, RESULT_PREFIX)
        except TimedOut:
            print("a peer timed out; trying once more", file=sys.stderr)
            return output_of(command, self.limit_seconds, RESULT_PREFIX)

    def run_once(self, contender: Contender, workload: Workload, batches: int) -> tuple[float, int]:
        """Gives the seconds taken and the messages moved."""
        command = self.build.command(contender, workload, batches)
        if contender.role is Role.PEER:
            output = self.output_of_peer(command)
        else:
            output = output_of(command, self.limit_seconds)

        for line in output.splitlines():
            if line.startswith(RESULT_PREFIX):
                outcome = json.loads(line)
                return outcome["seconds"], outcome["messages"]
        raise RunFailed(f"printed no result: {output}")

    def calibrate(self, contender: Contender, workload: Workload) -> int:
        """Finds how many batches fill a run: speeds differ too much for one count to suit all."""
        batches = 1
        while self.seconds > 0:
            taken, _ = self.run_once(contender, workload, batches)
            estimate = max(round(batches * self.seconds / taken), 1)
            if taken >= self.seconds / 10:
                return estimate
            batches = estimate // 3
        return batches

    def measure(self, row: Row, contenders: list[Contender]) -> Result:
        result = Result(row, {contender: [] for contender in contenders})
        batches: dict[Contender, int] = {}
        for number in range(self.rounds):
            # Each round starts with the next contender, so that none always goes first.
            first = number % len(contenders)
            for contender in contenders[first:] + contenders[:first]:
                if contender in result.failures:
                    continue
                try:
                    if contender not in batches:
                        batches[contender] = self.calibrate(contender, row.workload)
                    taken, messages = self.run_once(contender, row.workload, batches[contender])
                    result.timings[contender].append(taken / messages)
                except RunFailed as failure:
                    result.failures[contender] = str(failure)
                    del result.timings[contender]
        return result


def matches(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, required=True, help="a build folder set up with -Dbench=true")
    add("--wide", action="store_true", help="sweep sizes, interfaces and patterns, not the targets")
    add("--rows", nargs="+", default=["*"], metavar="GLOB", help="such as T1 or 'stream-*'")
    add("--contenders", nargs="+", default=["*"], metavar="GLOB", help="such as 'sideband*' floor")
    add("--rounds", type=int, help=f"default: {ROUNDS_FOR_A_VERDICT}, or 3 with --wide")
    add("--seconds", type=float, help="to time in each run (default: 0.25, or 0.05 with --wide)")
    add("--limit", type=float, default=30, help="seconds before a run is stopped (default: 30)")
    add("--json", type=Path, help="where to write (default: BUILD/results.json)")
    arguments = parser.parse_args()

    if arguments.rounds is None:
        arguments.rounds = 3 if arguments.wide else ROUNDS_FOR_A_VERDICT
    if arguments.seconds is None:
        arguments.seconds = 0.05 if arguments.wide else 0.25
    if arguments.rounds < 1 or not 0 <= arguments.seconds < arguments.limit:
        parser.error("--rounds must be at least 1, and --seconds from 0 to below --limit")
    arguments.table = WIDE if arguments.wide else TARGETS
    arguments.json = arguments.json or arguments.build / "results.json"

    for globs, names in (
        (arguments.rows, [row.name for row in arguments.table]),
        (arguments.contenders, [contender.name for contender in CONTENDERS]),
    ):
        for glob in globs:
            if not any(fnmatchcase(name, glob) for name in names):
                parser.error(f"'{glob}' matches none of: {' '.join(names)}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    build = Build(arguments.build)
    runner = Runner(build, arguments.rounds, arguments.seconds, arguments.limit)
    wanted = [each for each in CONTENDERS if matches(each.name, arguments.contenders)]
    absent = [each.name for each in wanted if not build.has(each)]

    setting = {
        "machine": report.machine(),
        "versions": build.versions(),
        "method": {"rounds": str(runner.rounds), "seconds a run": f"{runner.seconds:g}"},
    }
    for heading, facts in setting.items():
        print(f"{heading}: " + ", ".join(f"{name} {value}" for name, value in facts.items()))
    if absent:
        print("skipped, as not built: " + ", ".join(absent))

    results = []
    for row in arguments.table:
        entrants = [
            each
            for each in wanted
            if build.has(each) and matches(each.name, row.contenders) and each.can_run(row.workload)
        ]
        if not entrants or not matches(row.name, arguments.rows):
            continue
        results.append(runner.measure(row, entrants))
        print("\n" + report.as_text(results[-1]), flush=True)
        # After every row, so that an interrupted sweep keeps what it has.
        document = {**setting, "skipped": absent, "rows": [*map(report.as_json, results)]}
        arguments.json.write_text(json.dumps(document, indent=2) + "\n")

    if not results:
        sys.exit("run.py: none of those contenders can run those rows")
    print(f"\nwrote {arguments.json}")
    return int(any(result.failures for result in results))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except OSError as error:
        sys.exit(f"run.py: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
