"""Results as text and as JSON, with the machine that they came from."""

import os
import platform
import re
from dataclasses import asdict
from pathlib import Path

from contenders import Contender, Role
from results import ROUNDS_BEFORE_DROPPING, Result, Spread
from rows import Ceiling, Goal


def machine() -> dict[str, str]:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    congestion_control = Path("/proc/sys/net/ipv4/tcp_congestion_control")
    return {
        "processor": model[1] if model else platform.machine(),
        "cores": str(len(os.sched_getaffinity(0))),
        "memory": f"{memory / 2**30:.0f} GiB",
        "kernel": platform.release(),
        "default congestion control": congestion_control.read_text().strip(),
    }


def number(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:.0f}"


def spread(values: Spread, unit: str) -> str:
    return f"{number(values.median):>7}{unit} ({number(values.low)} to {number(values.high)})"


def wording(goal: Goal | Ceiling, unit: str) -> str:
    if isinstance(goal, Ceiling):
        return f"under {number(goal.figure)} {unit}"
    return f"{number(goal.ratio)}x {'the floor' if goal.of_floor else 'the best peer'}"


def as_text(result: Result) -> str:
    rounds = max(map(len, result.timings.values()), default=0)
    lines = [f"{result.row.name}  {result.row.title} (rounds: {rounds})"]
    best_peer = result.best(Role.PEER)
    width = max((len(each.name) for each in [*result.timings, *result.failures]), default=0)

    for contender in result.timings:
        figure = spread(result.figure(contender), " " + result.row.unit)
        speedup = result.speedup(contender, Role.PEER)
        comparison = f"{spread(speedup, 'x')}" if speedup else ""
        if contender == best_peer:
            comparison = "   best peer"
        counts = asdict(result.damage[contender]) if contender in result.damage else {}
        damage = ", ".join(f"{count:,} {what.replace('_', ' ')}" for what, count in counts.items())
        lines.append(f"  {contender.name:{width}} {figure:34}{comparison:30}{damage}".rstrip())
    for contender, reason in result.dropped.items():
        lines.append(
            f"  {contender.name} was dropped after {ROUNDS_BEFORE_DROPPING} rounds: {reason}"
        )
    for contender, reason in result.failures.items():
        lines.append(f"  {contender.name:{width}}  FAILED, {reason}")
    if result.skipped:
        lines.append("  skipped, as not built: " + ", ".join(result.skipped))

    for name, goal in result.goals().items():
        lines.append(f"  {name} {wording(goal, result.row.unit)}: {result.verdict(goal)}")
    return "\n".join(lines)


def as_json(result: Result) -> dict[str, object]:
    def speedup(contender: Contender, over: Role) -> dict[str, float] | None:
        ratios = result.speedup(contender, over)
        return asdict(ratios) if ratios else None

    best_peer = result.best(Role.PEER)
    return {
        "name": result.row.name,
        "title": result.row.title,
        "workload": asdict(result.row.workload),
        "unit": result.row.unit,
        "best_peer": best_peer.name if best_peer else None,
        "contenders": {
            contender.name: {
                "figure": asdict(result.figure(contender)),
                "over_best_peer": speedup(contender, Role.PEER),
                "over_floor": speedup(contender, Role.FLOOR),
                "cost_per_operation": timings,
                "dropped": result.dropped.get(contender),
            }
            for contender, timings in result.timings.items()
        },
        "skipped": result.skipped,
        "damage": {contender.name: asdict(each) for contender, each in result.damage.items()},
        "failures": {contender.name: reason for contender, reason in result.failures.items()},
        "goals": {
            name: {**asdict(goal), "verdict": result.verdict(goal)}
            for name, goal in result.goals().items()
        },
    }
