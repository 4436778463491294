"""The driver's arithmetic, verdicts and time limit."""

import os
import unittest

from contenders import Contender, Role
from process import RunFailed, TimedOut, output_of
from results import Result, Spread
from rows import Goal, Row, stream

OURS = Contender("ours", Role.OURS)
FAST = Contender("fast", Role.PEER)
SLOW = Contender("slow", Role.PEER)
FLOOR = Contender("floor", Role.FLOOR)


def result_of(repeats: int) -> Result:
    timings = {OURS: [1.0, 2, 4], SLOW: [9.0, 9, 9], FAST: [3.0, 2, 8], FLOOR: [0.5, 1, 2]}
    row = Row("row", "title", stream(1000), "GB/s")
    return Result(row, {contender: each * repeats for contender, each in timings.items()})


class Verdicts(unittest.TestCase):
    def test_ratios_are_to_the_best_peer_round_by_round(self) -> None:
        self.assertEqual(result_of(1).speedup(OURS, Role.PEER), Spread(2, 1, 3))

    def test_goals_are_met_or_missed(self) -> None:
        result = result_of(3)
        self.assertEqual(result.verdict(Goal(2)), "met")
        self.assertEqual(result.verdict(Goal(2.1)), "MISSED")
        self.assertEqual(result.verdict(Goal(0.95, of_floor=True)), "MISSED")

    def test_weak_evidence_is_not_judged(self) -> None:
        self.assertIn("too few rounds", result_of(2).verdict(Goal(1)))
        result = result_of(3)
        del result.timings[FAST]
        result.failures[FAST] = "crashed"
        self.assertIn("a run failed", result.verdict(Goal(1)))


class Processes(unittest.TestCase):
    def test_a_failure_carries_status_and_output(self) -> None:
        with self.assertRaisesRegex(RunFailed, r"(?s)status 3.*\n42"):
            output_of(["sh", "-c", "echo $((6 * 7)) >&2; exit 3"], 30)

    def test_a_run_that_overstays_is_ended(self) -> None:
        with self.assertRaises(TimedOut) as caught:
            output_of(["sh", "-c", "echo $$; exec sleep 60"], 1)
        with self.assertRaises(ProcessLookupError):
            os.kill(int(str(caught.exception).splitlines()[-1]), 0)

    def test_a_hang_after_the_last_words_is_forgiven(self) -> None:
        self.assertEqual(output_of(["sh", "-c", "echo done; exec sleep 60"], 30, "done"), "done\n")


if __name__ == "__main__":
    unittest.main()
