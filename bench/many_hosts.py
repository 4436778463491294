#!/usr/bin/env python3
"""Times launch and wire-up on many hosts, beside Hydra and Open MPI. It needs root.

The hosts are namespaces of this machine, so they share its CPUs and their network has no delay.
Every launcher starts its daemons through the same agent, which enters a host as ssh would. The
floor runs that agent once for each host, and nothing else. Figures read as those of run.py.
"""

import argparse
import json
from pathlib import Path

import lab
import report
from contenders import SERVICE, Build, Contender, Role
from rows import Goal, Row, launch, wire_up
from run import Runner, allow_large_jobs, exit_with

FRONT = "front"
ADDRESS = "10.77.0.{}"
MOST_HOSTS = 250


def rows_for(hosts: int) -> list[Row]:
    wiring = "put 256 B, fence and read all"
    return [
        Row("H1", f"Start and reap true on {hosts} hosts", launch(hosts), "ms"),
        Row("H2", f"1 rank on each of {hosts} hosts: {wiring}", wire_up(hosts), "ms", Goal(2)),
        Row("H3", f"4 ranks on each of {hosts} hosts: {wiring}", wire_up(4 * hosts), "ms", Goal(2)),
    ]


def contenders_for(row: Row, front: lab.Host, names: list[str]) -> list[Contender]:
    hosts = ",".join(f"{name}:{row.workload.ranks // len(names)}" for name in names)
    ours = f"<sideband> run -n {{ranks}} -H {hosts} --agent {lab.AGENT}"
    hydra = f"""
        <hydra> -n {{ranks}} -hosts {hosts} -bind-to none -launcher rsh -launcher-exec {lab.AGENT}
    """
    mpirun = f"""
        <mpirun> -n {{ranks}} -H {hosts} --bind-to none --allow-run-as-root
        --mca plm_rsh_agent {lab.AGENT}
    """
    entrants = [
        ("sideband", Role.OURS, ours, f"<services> {SERVICE}"),
        ("hydra", Role.PEER, hydra, "<pmi1> {ranks} {size}"),
        ("openmpi", Role.PEER, mpirun, "<pmix> {ranks} {size}"),
        ("floor", Role.FLOOR, f"<plain> spawn {len(names)} {lab.AGENT} {names[0]}", "true"),
    ]
    is_launch = row.workload.pattern == "launch"
    return [
        Contender(
            name, role, command=" ".join([*front.enter, start, "true" if is_launch else rank])
        )
        for name, role, start, rank in entrants
    ]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, required=True, help="a build folder set up with -Dbench=true")
    add("--count", type=int, default=64, help="of hosts (default: 64)")
    add("--rows", nargs="+", choices=[row.name for row in rows_for(1)], help="default: all")
    add("--contenders", nargs="+", choices=["sideband", "hydra", "openmpi", "floor"])
    add("--rounds", type=int, default=9, help="default: 9")
    add("--json", type=Path, help="where to write (default: BUILD/many_hosts.json)")
    arguments = parser.parse_args()
    if not 1 <= arguments.count <= MOST_HOSTS or arguments.rounds < 1:
        parser.error(f"--count must be from 1 to {MOST_HOSTS}, and --rounds at least 1")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    if obstacle := lab.obstacle():
        raise OSError(obstacle)
    lab.isolate()
    build = Build(arguments.build)
    allow_large_jobs()
    names = [f"n{number:03}" for number in range(arguments.count)]
    hosts = lab.Lab([FRONT, *names], [arguments.build.resolve()])
    hosts.connect("eth0", ADDRESS + "/24")
    hosts.publish_names(ADDRESS)

    results = []
    for row in rows_for(arguments.count):
        if row.name not in (arguments.rows or [row.name]):
            continue
        wanted = [
            each
            for each in contenders_for(row, hosts[FRONT], names)
            if each.name in (arguments.contenders or [each.name])
        ]
        built = [each for each in wanted if build.has(each)]
        results.append(Runner(build, row, arguments.rounds, 0, row.limit_seconds).measure(built))
        results[-1].skipped = [each.name for each in wanted if each not in built]
        print(report.as_text(results[-1]) + "\n", flush=True)

    rows = [report.as_json(result) for result in results]
    document = {"machine": report.machine(), "versions": build.versions, "rows": rows}
    path = arguments.json or arguments.build / "many_hosts.json"
    path.write_text(json.dumps(document, indent=2) + "\n")
    print(f"wrote {path}")
    return int(any(result.is_spoiled() for result in results))


if __name__ == "__main__":
    exit_with(main)
