"""The driver's arithmetic, verdicts, line check and time limit."""

import os
import unittest
from collections import Counter

from contenders import Contender, Role
from lines import Damage, assess
from process import RunFailed, TimedOut, run
from results import Result, Spread
from rows import Ceiling, Goal, Row, stream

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

    def test_a_peer_that_hung_has_lost_to_one_that_finished(self) -> None:
        result = result_of(3)
        del result.timings[FAST]
        result.failures[FAST] = "not done"
        result.hung.add(FAST)
        self.assertFalse(result.is_spoiled())
        for peer in result.contenders(Role.PEER):
            del result.timings[peer]
        self.assertTrue(result.is_spoiled())

    def test_a_ceiling_is_in_the_unit_of_the_row(self) -> None:
        result = Result(Row("row", "title", stream(1), "ms", Ceiling(3)), {OURS: [0.002] * 3})
        self.assertEqual(result.verdict(Ceiling(3)), "met")
        self.assertEqual(result.verdict(Ceiling(2)), "MISSED")

    def test_only_our_own_damage_misses_a_goal(self) -> None:
        result = result_of(3)
        result.damage = {OURS: Damage(0, 0, 0), FAST: Damage(1, 0, 0)}
        self.assertEqual(result.verdict(Goal(1)), "met")
        result.damage[OURS] = Damage(0, 1, 0)
        self.assertIn("MISSED", result.verdict(Goal(1)))

    def test_a_peer_is_dropped_only_if_another_peer_beat_it_clearly_every_time(self) -> None:
        for fast, slow, expected in (
            ([1.0, 1], [2.1, 3], [SLOW]),
            ([1.0, 1], [1.9, 9], []),
            ([6.0, 6], [10.0, 10], [SLOW]),
            ([6.0, 6], [8.0, 10], []),
        ):
            result = Result(result_of(1).row, {OURS: [0.1, 0.1], FAST: fast, SLOW: slow})
            result.drop_slow_peers()
            self.assertEqual(list(result.dropped), expected)


class Lines(unittest.TestCase):
    def test_each_kind_of_damage_is_counted(self) -> None:
        for output, expected in {
            b"1 $$$\n0 ###\n": Damage(0, 0, 0),
            b"0 #1 $$$\n##\n": Damage(2, 0, 0),
            b"0 $$$\n1 ###\n": Damage(2, 0, 0),
            b"0 ###\n1 $$$": Damage(1, 0, 0),
            b"0 ###\n1 $\n": Damage(1, 2, 0),
            b"0 ###\n0 ###\n": Damage(0, 3, 3),
        }.items():
            seen = Counter(output.splitlines(keepends=True))
            self.assertEqual(assess(seen, 2, 4, 1, "RANK TEXT"), expected, output)


class Processes(unittest.TestCase):
    def test_a_failure_carries_status_and_output(self) -> None:
        with self.assertRaisesRegex(RunFailed, r"(?s)status 3.*\n42"):
            run([["sh", "-c", "echo $((6 * 7)) >&2; exit 3"], ["cat"]], 30)

    def test_a_run_that_overstays_is_ended(self) -> None:
        with self.assertRaises(TimedOut) as caught:
            run([["sh", "-c", "echo $$; exec sleep 60"]], 1)
        with self.assertRaises(ProcessLookupError):
            os.kill(int(str(caught.exception).splitlines()[-1]), 0)

    def test_a_hang_after_the_last_words_is_forgiven(self) -> None:
        finished = run([["sh", "-c", "echo done; exec sleep 60"]], 30, "done")
        self.assertEqual(finished.output, "done\n")

    def test_a_pipeline_is_timed_to_the_end_of_its_last_command(self) -> None:
        finished = run([["echo", "a"], ["sh", "-c", "sleep 0.1; tr a b"]], 30)
        self.assertEqual(finished.output, "b\n")
        self.assertGreaterEqual(finished.seconds, 0.1)


if __name__ == "__main__":
    unittest.main()
