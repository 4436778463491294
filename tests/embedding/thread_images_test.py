"""Images of threads that do nothing to help, with the CRIU that $SIDEBAND_CRIU names."""

import os
import sys
import unittest

from threaded_case import ThreadedCase

CRIU = os.environ.get("SIDEBAND_CRIU", "")
SKIPPED = 77


class ThreadImages(ThreadedCase):
    def setUp(self) -> None:
        super().setUp()
        self.environment["SIDEBAND_CRIU"] = CRIU

    def test_a_job_goes_on_after_its_images(self) -> None:
        job = self.begin("without_points", 2, "--checkpointer", "criu")
        for _ in range(3):
            self.checkpoint()
        self.assert_ends_in_step(job, 2)

    def test_a_restart_of_a_restart(self) -> None:
        self.preempt(self.begin("without_points", 2, "--checkpointer", "criu"))
        self.preempt(self.restart())
        self.assert_ends_in_step(self.restart(), 2)

    def test_the_same_on_epoll(self) -> None:
        self.environment["SIDEBAND_BACKEND"] = "epoll"
        self.test_a_restart_of_a_restart()


if __name__ == "__main__":
    if not CRIU or os.getuid() != 0:
        print("skipped: this needs root, and SIDEBAND_CRIU")
        sys.exit(SKIPPED)
    unittest.main()
