"""Turns one row's timings into ratios and verdicts."""

import statistics
from dataclasses import dataclass, field

from contenders import Contender, Role
from rows import Goal, Row

ROUNDS_FOR_A_VERDICT = 9


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float

    @staticmethod
    def of(values: list[float]) -> "Spread":
        return Spread(statistics.median(values), min(values), max(values))


@dataclass
class Result:
    row: Row
    timings: dict[Contender, list[float]] = field(default_factory=dict)  # Seconds a message.
    failures: dict[Contender, str] = field(default_factory=dict)

    def best(self, role: Role) -> Contender | None:
        entrants = [contender for contender in self.timings if contender.role is role]
        entrants.sort(key=lambda contender: statistics.median(self.timings[contender]))
        return entrants[0] if entrants else None

    def figure(self, contender: Contender) -> Spread:
        """The contender's timings in the row's unit."""
        if self.row.unit == "us":
            return Spread.of([seconds * 1e6 for seconds in self.timings[contender]])
        amount = {"M/s": 1e-6, "GB/s": self.row.workload.size * 1e-9}[self.row.unit]
        return Spread.of([amount / seconds for seconds in self.timings[contender]])

    def speedup(self, contender: Contender, over: Role) -> Spread | None:
        """Compares within each round, so that a drift in the machine's speed cancels out."""
        rival = self.best(over)
        if rival is None:
            return None
        rounds = zip(self.timings[rival], self.timings[contender], strict=True)
        return Spread.of([theirs / ours for theirs, ours in rounds])

    def verdict(self, goal: Goal) -> str:
        # A peer that failed might have been the best.
        if self.failures:
            return "not judged (a run failed)"
        ours = self.best(Role.OURS)
        speedup = self.speedup(ours, Role.FLOOR if goal.of_floor else Role.PEER) if ours else None
        if ours is None or speedup is None:
            return "not judged (nothing to compare)"
        if len(self.timings[ours]) < ROUNDS_FOR_A_VERDICT:
            return "not judged (too few rounds)"
        return "met" if speedup.median >= goal.ratio else "MISSED"

    def goals(self) -> dict[str, Goal]:
        named = {"must": self.row.must, "aim": self.row.aim}
        return {name: goal for name, goal in named.items() if goal}
