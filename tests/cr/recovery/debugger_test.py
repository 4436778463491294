"""`--wait-for-debugger` with the real gdb. It needs root, and images need $SIDEBAND_CRIU."""

import os
import re
import shutil
import sys
import unittest

from harness import Process, Word, wait_until
from recovery import PROGRAM, SKIPPED, Recovering

CRIU = os.environ.get("SIDEBAND_CRIU", "")


class Debugger(Recovering):
    def attach(self, pid: int) -> Process:
        """Lets the rank go, and leaves it again at a breakpoint."""
        orders = ["break exit", "signal SIGCONT", "detach"]
        words = [word for order in orders for word in ("-ex", order)]
        return self.spawn(
            "gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-p", str(pid), *words
        )

    def hold_and_release(self, options: list[str], *words: Word) -> None:
        # LeakSanitizer cannot work under a debugger.
        self.environment["ASAN_OPTIONS"] = "detect_leaks=0"
        expected = self.undisturbed("-n2", *words).lines
        job = self.start("-n2", "--checkpoint-dir", self.saved, *options, *words)
        self.ranks(2)
        wait_until(lambda: self.tool("checkpoint", "--term").status == 0)
        before = job.finish().lines

        self.let_go()
        job = self.restart("--wait-for-debugger")
        pids = [int(pid) for pid in re.findall(r"pid (\d+)", job.err.until("lets them go"))]
        self.assertEqual(len(pids), 2)
        for debugger in [self.attach(pid) for pid in pids]:
            self.assertRegex(debugger.finish().out, r"Breakpoint 1(\.\d+)?, .*exit")
        outcome = job.finish()
        self.assertEqual((outcome.status, sorted(before + outcome.lines)), (0, expected))

    def test_ranks_that_a_shell_started(self) -> None:
        self.hold_and_release([], "sh", "-c", '"$0" mix; exit $?', PROGRAM)

    @unittest.skipUnless(CRIU, "it needs SIDEBAND_CRIU")
    def test_images(self) -> None:
        self.environment["SIDEBAND_CRIU"] = CRIU
        self.hold_and_release(["--checkpointer", "criu"], PROGRAM, "unprotected")


if __name__ == "__main__":
    if os.geteuid() != 0 or not shutil.which("gdb"):
        print("skipped: it needs root, and gdb")
        sys.exit(SKIPPED)
    unittest.main()
