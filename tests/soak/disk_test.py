"""No room for the session, output or snapshots: a limit on file size, or as root a full tmpfs."""

import os
import resource
import subprocess
import sys
import unittest
from pathlib import Path

from harness import Outcome
from shortage import RANKS, Shortage, limited
from workload import lines_of

SIZE = "-n", str(RANKS)
PAGE = os.sysconf("SC_PAGESIZE")


class Writing(Shortage):
    def to_file(self, outcome: Outcome, path: Path) -> Outcome:
        return outcome._replace(out=path.read_text())

    def judge_records(self, outcome: Outcome) -> bool:
        """Whatever the outcome, each file must be a beginning of what its rank wrote."""
        has_succeeded = self.judge(outcome, 0)
        for rank in range(RANKS):
            path = self.directory / f"out/rank-{rank}.stdout"
            whole = "".join(line + "\n" for line in lines_of(rank, 0))
            kept = path.read_text() if path.exists() else ""
            self.assertTrue(kept == whole if has_succeeded else whole.startswith(kept))
            path.unlink(missing_ok=True)
        return has_succeeded


class SizeLimit(Writing):
    cause = "File too large"

    def test_the_session(self) -> None:
        def attempt(most: int) -> bool:
            limit = limited(resource.RLIMIT_FSIZE, most)
            return self.judge(self.launch(*SIZE, self.soaker, "once", preexec_fn=limit), 0)

        self.sweep(range(0, 100, 20), attempt)

    def test_redirected_output(self) -> None:
        def attempt(most: int) -> bool:
            limit = limited(resource.RLIMIT_FSIZE, most)
            to = self.open("output", "w")
            outcome = self.launch(*SIZE, self.soaker, "once", preexec_fn=limit, stdout=to)
            return self.judge(self.to_file(outcome, self.directory / "output"), 0)

        self.sweep(range(100, 40_000, 4000), attempt)

    def test_the_output_directory(self) -> None:
        def attempt(most: int) -> bool:
            limit = limited(resource.RLIMIT_FSIZE, most)
            words = *SIZE, "--output-dir", "out", self.soaker, "once"
            return self.judge_records(self.launch(*words, preexec_fn=limit))

        self.sweep(range(100, 20_000, 2000), attempt)

    def test_snapshots(self) -> None:
        limit = limited(resource.RLIMIT_FSIZE, 100_000)
        job = self.begin("--checkpoint-dir", "saved", preexec_fn=limit)
        self.assert_fails(self.tool("checkpoint"), 1, self.cause)
        self.assertEqual(list(self.directory.glob("saved/*/*")), [])
        self.assertTrue(self.judge(job.finish(b"t"), 1))


@unittest.skipUnless("IS_ISOLATED" in os.environ, "it needs root")
class FullDisk(Writing):
    cause = "No space left on device"

    def shrink(self, folder: Path, pages: int, files: int = 100) -> None:
        """Makes the folder a disk with room for that much."""
        size = f"size={(pages + 1) * PAGE},nr_inodes={files + 1},uid={self.user}"
        if not folder.is_mount():
            folder.mkdir(exist_ok=True)
            subprocess.run(["mount", "-t", "tmpfs", "small", folder, "-o", "size=1m"], check=True)
            self.addCleanup(lambda: subprocess.run(["umount", "--lazy", folder], check=True))
            # A size of 0 would mean no limit, so one page is kept in a file with no name.
            filler = self.open(str(folder / "filler"), "wb")
            os.posix_fallocate(filler.fileno(), 0, PAGE)
            (folder / "filler").unlink()
        subprocess.run(["mount", "-o", f"remount,{size}", folder], check=True)

    def test_the_session(self) -> None:
        def attempt(pages: int, files: int) -> bool:
            self.shrink(self.runtime, pages, files)
            return self.judge(self.launch(*SIZE, self.soaker, "once"), 0)

        self.sweep(range(0, 40, 4), lambda pages: attempt(pages, 100))
        self.sweep(range(1, 10), lambda files: attempt(2000, files))

    def test_redirected_output(self) -> None:
        def attempt(pages: int) -> bool:
            path = self.directory / "small/output"
            path.unlink(missing_ok=True)
            self.shrink(path.parent, pages)
            with path.open("w") as to:
                outcome = self.launch(*SIZE, self.soaker, "once", stdout=to)
            return self.judge(self.to_file(outcome, path), 0)

        self.sweep(range(10), attempt)

    def test_the_output_directory(self) -> None:
        def attempt(pages: int) -> bool:
            self.shrink(self.directory / "out", pages)
            words = *SIZE, "--output-dir", "out", self.soaker, "once"
            return self.judge_records(self.launch(*words))

        self.sweep(range(12), attempt)

    def test_snapshots_from_the_start(self) -> None:
        self.shrink(self.directory / "saved", 0)
        outcome = self.launch(*SIZE, "--checkpoint-dir", "saved", self.soaker, "rank")
        self.assertFalse(self.judge(outcome))


if __name__ == "__main__":
    isolate = ["unshare", "--mount", "--propagation", "private"]
    if "IS_ISOLATED" not in os.environ and subprocess.run([*isolate, "true"]).returncode == 0:
        again = [*isolate, sys.executable, *sys.argv]
        os.execvpe(again[0], again, {**os.environ, "IS_ISOLATED": "1"})
    unittest.main()
