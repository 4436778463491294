"""Too few descriptors, in the launcher, a daemon or a rank, from the start or in mid-job."""

import json
import os
import resource
import unittest
from typing import Callable

from harness import Process, shell, wait_until
from shortage import RANKS, Shortage, limited

SIZE = "-n", str(RANKS)
PMIX_CALLER = """
echo ready
read -r
for _ in {1..20}; do exec {call}</dev/tcp/127.0.0.1/${PMIX_SERVER_URI4##*:}; done
cat <&$call && echo hung up on
"""


class Descriptors(Shortage):
    cause = "Too many open files|limit of .* open files|Error 24"

    def setUp(self) -> None:
        super().setUp()
        self.environment["SIDEBAND_HANDSHAKE_TIMEOUT"] = "1s"
        self.environment["SIDEBAND_CONNECT_RETRIES"] = "4"

    def leave_room(self, pid: int, room: int) -> None:
        """Lets it open just that many more."""
        taken = {int(name) for name in os.listdir(f"/proc/{pid}/fd")}
        most = [number for number in range(len(taken) + room + 1) if number not in taken][room]
        self.assert_lines(self.spawn("prlimit", f"--pid={pid}", f"--nofile={most}").finish())

    def rank_1(self) -> int:
        return int(json.loads(self.tool("status", "--json").out)[1]["pid"])

    def test_in_the_launcher(self) -> None:
        def attempt(most: int) -> bool:
            options = "--output-dir", "out"
            limit = limited(resource.RLIMIT_NOFILE, most)
            outcome = self.launch(*SIZE, *options, self.soaker, "once", preexec_fn=limit)
            return self.judge(outcome, 0)

        self.sweep(range(4, 100), attempt)

    def test_in_a_launcher_whose_ranks_are_elsewhere(self) -> None:
        def attempt(most: int) -> bool:
            limit = limited(resource.RLIMIT_NOFILE, most)
            return self.judge(self.launch("-H", "a:2,b", self.soaker, "once", preexec_fn=limit), 0)

        self.sweep(range(10, 100), attempt)

    def test_in_a_daemon(self) -> None:
        def attempt(most: int) -> bool:
            self.before("a", f'set -- prlimit --nofile={most} "$@"')
            return self.judge(self.launch("-H", "a:3", self.soaker, "once"), 0)

        self.sweep(range(4, 100), attempt)

    def test_in_each_rank(self) -> None:
        def attempt(most: int) -> bool:
            wrapper = shell(f'ulimit -n {most}; exec "$0" once')
            return self.judge(self.launch(*SIZE, *wrapper, self.soaker), 0)

        self.sweep(range(4, 40), attempt)

    def test_in_a_rank_that_is_called(self) -> None:
        def attempt(room: int) -> bool:
            job = self.start(*SIZE, "--checkpoint-dir", f"saved-{room}", self.soaker, "rank")
            wait_until(lambda: self.tool("checkpoint").status == 0)
            self.leave_room(self.rank_1(), room)
            return self.judge(job.finish(b"t"), 0)

        self.sweep(range(20), attempt)

    def test_in_a_launcher_whose_rank_creates_jobs(self) -> None:
        def attempt(room: int) -> bool:
            job = self.begin()
            self.leave_room(job.pid, room)
            outcome = job.finish(b"j")
            return self.judge(outcome._replace(out=outcome.out.replace("a child's line\n", "")), 1)

        self.sweep(range(0, 200, 5), attempt)

    def test_in_a_launcher_that_a_pmix_client_calls(self) -> None:
        job = self.start("bash", "-c", PMIX_CALLER)
        self.assertEqual(job.out.line(), "ready")
        # The first calls fill any gaps below this.
        most = max(map(int, os.listdir(f"/proc/{job.pid}/fd"))) + 1
        self.assert_lines(self.spawn("prlimit", f"--pid={job.pid}", f"--nofile={most}").finish())
        outcome = job.finish(b"\n")
        self.assertEqual((outcome.status, outcome.out), (0, "hung up on\n"))
        self.assertRegex(outcome.err, "the PMIx server is turning callers away.*open files")

    def check_checkpoints(self, victim: Callable[[Process], int]) -> None:
        """That one which fails says why and commits nothing, and that the job goes on."""

        def attempt(room: int) -> bool:
            job = self.begin("--checkpoint-dir", f"saved-{room}", "--output-dir", f"out-{room}")
            wait_until(lambda: len(list(self.directory.glob(f"out-{room}/*"))) == RANKS)
            self.leave_room(victim(job), room)
            asked = self.tool("checkpoint")
            outcome = job.finish()
            self.assertTrue(self.judge(outcome), outcome.err)
            if asked.status != 0:
                self.assertRegex(asked.err + outcome.err, self.cause)
                self.assertFalse(list(self.directory.glob(f"saved-{room}/snapshot-*")))
            return asked.status == 0

        self.sweep(range(20), attempt)

    def test_a_checkpoint_in_the_launcher(self) -> None:
        self.check_checkpoints(lambda job: job.pid)

    def test_a_checkpoint_in_a_rank(self) -> None:
        self.check_checkpoints(lambda job: self.rank_1())


if __name__ == "__main__":
    unittest.main()
