"""What the tests that run out of something share."""

import resource
from typing import Any, Callable

from harness import Outcome, Process, Word
from workload import Unprivileged, lines_of

RANKS = 3


def limited(which: int, most: int) -> Callable[[], None]:
    return lambda: resource.setrlimit(which, (most, most))


class Shortage(Unprivileged):
    cause = ""  # What a failure must say.

    def judge(self, outcome: Outcome, *rounds: int) -> bool:
        """Says whether it did those rounds whole. If not, it must say why, and not crash."""
        self.assert_nothing_left()
        if outcome.status == 0:
            expected = [line for n in rounds for rank in range(RANKS) for line in lines_of(rank, n)]
            self.assertTrue(outcome.lines == sorted(expected), outcome.err)
            return True
        self.assertRegex(outcome.err, self.cause)
        self.assertIn(outcome.status, (1, 126, 127), outcome.err)
        return False

    def sweep(self, limits: range, attempt: Callable[[int], bool]) -> None:
        """Raises the limit from one that is too low until three have sufficed."""
        successes = 0
        for most in limits:
            with self.subTest(most):
                has_succeeded = attempt(most)
                self.assertFalse(has_succeeded and most == limits[0], "that should be too few")
                successes += has_succeeded
            if successes == 3:
                return
        self.fail("no limit was enough")

    def begin(self, *options: Word, **how: Any) -> Process:
        """Starts a job that takes orders, and has it do round 0."""
        job = self.start("-n", str(RANKS), *options, self.soaker, "rank", **how)
        job.tell("t")
        job.out.lines(RANKS * len(lines_of(0, 0)))
        return job
