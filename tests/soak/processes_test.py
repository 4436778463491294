"""Too few processes and threads. It needs root, for an id that nothing else uses."""

import resource
import sys
import unittest

from harness import process_field, wait_until
from shortage import RANKS, Shortage, limited
from workload import IS_ROOT, processes

SIZE = "-n", str(RANKS)


class Processes(Shortage):
    cause = r"limit on processes \(ulimit -u\)"

    def assert_nothing_left(self) -> None:
        """Those that have yet to be reaped would count towards the next limit."""
        super().assert_nothing_left()
        wait_until(lambda: all(process_field(pid, "Uid") != str(self.user) for pid in processes()))

    def sweep_launch(self, *options: str) -> None:
        def attempt(most: int) -> bool:
            limit = limited(resource.RLIMIT_NPROC, most)
            return self.judge(self.launch(*options, self.soaker, "once", preexec_fn=limit), 0)

        self.sweep(range(1, 40), attempt)

    def test_on_one_host(self) -> None:
        self.sweep_launch(*SIZE)

    def test_on_two_hosts(self) -> None:
        self.cause += "|Cannot fork"  # The agent's shell.
        self.sweep_launch("-H", "localhost,a:2")

    def test_with_checkpoints(self) -> None:
        def attempt(most: int) -> bool:
            options = *SIZE, "--checkpoint-dir", f"saved-{most}", "--output-dir", "out"
            limit = limited(resource.RLIMIT_NPROC, most)
            job = self.start(*options, self.soaker, "rank", preexec_fn=limit)
            try:
                job.tell("t")
                job.out.lines(4 * RANKS)
            except (AssertionError, BrokenPipeError):
                return self.judge(job.finish())
            asked = self.tool("checkpoint")
            outcome = job.finish(b"t")
            self.assertTrue(self.judge(outcome, 1), outcome.err)
            if asked.status != 0:
                self.assert_fails(asked, 1, self.cause)
            return asked.status == 0

        self.sweep(range(1, 60), attempt)


if __name__ == "__main__":
    if not IS_ROOT:
        print("skipped: it needs root")
        sys.exit(77)
    unittest.main()
