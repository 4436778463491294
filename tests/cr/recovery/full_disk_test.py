"""A real full disk: a small tmpfs, in a mount namespace of the test's own. It needs root."""

import os
import subprocess
import sys
import unittest

from harness import wait_until
from recovery import PROGRAM, SKIPPED, Recovering


class FullDisk(Recovering):
    def test_it_fails_that_checkpoint_and_nothing_else(self) -> None:
        expected = self.undisturbed("-n4", PROGRAM, "mix").lines
        self.saved.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "small", self.saved], check=True)
        self.addCleanup(lambda: subprocess.run(["umount", "--lazy", self.saved], check=True))
        job = self.start("-n4", "--checkpoint-dir", self.saved, "--keep", "1", PROGRAM, "mix")
        self.ranks(4)
        wait_until(lambda: self.tool("checkpoint").status == 0)

        filler = self.saved / "filler"
        for room in 0, 300_000:
            filler.unlink(missing_ok=True)
            filler.write_bytes(
                bytes(os.statvfs(self.saved).f_bavail * os.statvfs(self.saved).f_bsize - room)
            )
            self.assert_fails(self.tool("checkpoint"), 1, "cannot write .*No space left on device")
            names = sorted(path.name for path in self.saved.iterdir())
            self.assertEqual(names, [".sideband-lock", "filler", "snapshot-000001"])
            self.assertEqual(self.tool("snapshots", self.saved).status, 0)
        self.let_go()
        self.assert_lines(job.finish(), *expected)

        restarted = self.restart().finish()
        self.assertEqual(restarted.status, 0, restarted.err)
        self.assertLessEqual({line for line in expected if " 300 " in line}, set(restarted.lines))


if __name__ == "__main__":
    if os.geteuid() != 0:
        print("skipped: it needs root")
        sys.exit(SKIPPED)
    if "IS_ISOLATED" not in os.environ:
        again = ["unshare", "--mount", "--propagation", "private", sys.executable, *sys.argv]
        os.execvpe(again[0], again, {**os.environ, "IS_ISOLATED": "1"})
    unittest.main()
