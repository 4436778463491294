"""Turns one row's timings into ratios and verdicts."""

import statistics
from dataclasses import dataclass, field

from contenders import Contender, Role
from lines import Damage
from rows import MIB, Ceiling, Goal, Row

COST_SCALES = {"s": 1, "ms": 1e3, "us": 1e6, "%": 100, "MiB": 1 / MIB}

ROUNDS_BEFORE_DROPPING = 2
SLOW_SECONDS = 5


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
    # The cost of one operation in each round: seconds, except in a row that measures memory.
    timings: dict[Contender, list[float]] = field(default_factory=dict)
    failures: dict[Contender, str] = field(default_factory=dict)
    hung: set[Contender] = field(default_factory=set)  # Those failures that ran out of time.
    dropped: dict[Contender, str] = field(default_factory=dict)
    damage: dict[Contender, Damage] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)  # Not built.

    def contenders(self, role: Role) -> list[Contender]:
        """Those that are still in the running."""
        return [each for each in self.timings if each.role is role and each not in self.dropped]

    def drop_slow_peers(self) -> None:
        """Spends no more rounds on a peer that another has clearly beaten in each so far."""
        peers = self.contenders(Role.PEER)
        for peer in peers:
            # Long runs vary less, and cost the most to repeat.
            margin = 1.5 if min(self.timings[peer]) > SLOW_SECONDS else 2
            for rival in peers:
                if self.ratios(rival, peer).low > margin:
                    self.dropped[peer] = f"over {margin:g} times slower than {rival.name} in each"

    def is_spoiled(self) -> bool:
        """Whether a run failed, other than by a peer that hung where another peer finished."""
        has_peer = bool(self.contenders(Role.PEER))
        return any(
            not (has_peer and each.role is Role.PEER and each in self.hung)
            for each in self.failures
        )

    def we_damaged_output(self) -> bool:
        return any(damage for each, damage in self.damage.items() if each.role is Role.OURS)

    def best(self, role: Role) -> Contender | None:
        entrants = self.contenders(role)
        entrants.sort(key=lambda contender: statistics.median(self.timings[contender]))
        return entrants[0] if entrants else None

    def figure(self, contender: Contender) -> Spread:
        """The contender's timings in the row's unit."""
        if scale := COST_SCALES.get(self.row.unit):
            return Spread.of([cost * scale for cost in self.timings[contender]])
        amount = {"M/s": 1e-6, "GB/s": self.row.workload.size * 1e-9}[self.row.unit]
        return Spread.of([amount / seconds for seconds in self.timings[contender]])

    def ratios(self, contender: Contender, rival: Contender) -> Spread:
        """Compares within each round that both ran, so that a drift in speed cancels out."""
        rounds = zip(self.timings[rival], self.timings[contender])
        return Spread.of([theirs / ours for theirs, ours in rounds])

    def speedup(self, contender: Contender, over: Role) -> Spread | None:
        rival = self.best(over)
        return self.ratios(contender, rival) if rival else None

    def meets(self, ours: Contender, goal: Goal | Ceiling) -> bool | None:
        if isinstance(goal, Ceiling):
            return self.figure(ours).median < goal.figure
        speedup = self.speedup(ours, Role.FLOOR if goal.of_floor else Role.PEER)
        return speedup.median >= goal.ratio if speedup else None

    def verdict(self, goal: Goal | Ceiling) -> str:
        if self.we_damaged_output():
            return "MISSED (output was damaged)"
        # A peer that failed might have been the best.
        if self.is_spoiled():
            return "not judged (a run failed)"
        ours = self.best(Role.OURS)
        met = self.meets(ours, goal) if ours else None
        if ours is None or met is None:
            return "not judged (nothing to compare)"
        if len(self.timings[ours]) < self.row.rounds:
            return "not judged (too few rounds)"
        return "met" if met else "MISSED"

    def goals(self) -> dict[str, Goal | Ceiling]:
        named = {"must": self.row.must, "aim": self.row.aim}
        return {name: goal for name, goal in named.items() if goal}
