"""Jobs run where io_uring is refused, or locked memory is short."""

import os
import resource
import shutil
import unittest
from typing import Any

from harness import BUILD, SIDEBAND, Outcome, Word
from stand_in import OnHosts
from threaded_case import PREEMPTED, THREADS

SANDBOX = BUILD / "tests/embedding/sandbox"
BACKEND = (BUILD / "tests/embedding/host", "backend")
RING = BUILD / "examples/ring"
CARDS = BUILD / "examples/business_cards"
NOBODY = 65534


class Backends(OnHosts):
    def setUp(self) -> None:
        super().setUp()
        self.environment.pop("SIDEBAND_BACKEND", None)

    def confined(self, like: str, *words: Word) -> Outcome:
        return self.spawn(SANDBOX, like, *words).finish()

    def test_a_refused_ring_gives_way_to_epoll(self) -> None:
        causes = {"docker": "Operation not permitted", "old": "Function not implemented"}
        for like, cause in causes.items():
            self.assert_lines(self.confined(like, *BACKEND), f"epoll: {cause}")
            self.assert_lines(self.confined(like, SIDEBAND, "run", "-n", "4", RING), "4 hops")
            self.assert_lines(self.confined(like, THREADS, "calls"))

    def test_a_ring_that_is_insisted_on_is_not_replaced(self) -> None:
        self.environment["SIDEBAND_BACKEND"] = "io_uring"
        self.assert_fails(self.confined("docker", *BACKEND), 1, "set up io_uring: .*not permitted")
        self.environment["SIDEBAND_BACKEND"] = "kqueue"
        self.assert_fails(self.spawn(*BACKEND).finish(), 1, "SIDEBAND_BACKEND.*auto.*epoll")

    def test_the_setting_reaches_every_host_and_no_ring_is_tried(self) -> None:
        self.environment["SIDEBAND_BACKEND"] = "epoll"
        hosts: tuple[Word, ...] = ("--agent", self.agent, "-H", "a,b,localhost", "--fan-out", "1")
        job = self.confined("strict", SIDEBAND, "run", *hosts, "-n", "3", *BACKEND)
        self.assert_lines(job, "epoll", "epoll", "epoll")

    def test_snapshots_need_no_ring(self) -> None:
        for like, setting in ("docker", "auto"), ("strict", "epoll"):
            self.environment["SIDEBAND_BACKEND"] = setting
            job = self.spawn(
                SANDBOX,
                like,
                SIDEBAND,
                "run",
                "-n1",
                "--checkpoint-dir",
                like,
                THREADS,
                "with_points",
            )
            self.assertEqual(job.err.line(), "running")
            job.terminate()
            self.assertEqual(job.finish().status, PREEMPTED)
            stop = self.write("stop", "")
            restarted = self.confined(like, SIDEBAND, "restart", like)
            self.assertEqual(restarted.out, "rank 0 is in step\n", restarted.err)
            stop.unlink()

    def check_as_ordinary_user(self, locked_bytes: int, ranks: int) -> None:
        """Runs ranks that all meet at a fence, from copies: that user may not see the build."""
        programs = [shutil.copy(each, self.directory) for each in (SIDEBAND, CARDS)]
        user: dict[str, Any] = {}
        if os.getuid() == 0:
            user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            for each in self.directory, self.runtime, *programs:
                os.chown(each, NOBODY, NOBODY)
        hard = resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]
        limit = locked_bytes if hard == resource.RLIM_INFINITY else min(locked_bytes, hard)
        words = (programs[0], "run", "-n", str(ranks), programs[1])
        outcome = self.spawn("prlimit", f"--memlock={limit}", *words, **user).finish()
        lines = (f"rank {(each + 1) % ranks} was greeted by rank {each}" for each in range(ranks))
        self.assert_lines(outcome, *lines)

    def test_an_ordinary_user_runs_512_ranks_in_8_mib_of_locked_memory(self) -> None:
        self.check_as_ordinary_user(8 << 20, 32 if os.environ["IS_SANITIZED"] else 512)

    def test_ranks_past_the_limit_run_too(self) -> None:
        self.check_as_ordinary_user(64 << 10, 32)


if __name__ == "__main__":
    unittest.main()
