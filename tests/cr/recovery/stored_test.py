"""Snapshots as they lie on disk: that of format version 1, the listing, and the examples'."""

import json
import shutil
import signal
import unittest
from pathlib import Path

from harness import BUILD, Word, wait_until
from recovery import PROGRAM, Recovering

VERSION_1 = Path(__file__).parent / "version-1"


class Stored(Recovering):
    def copy_version_1(self, *numbers: int) -> None:
        for number in numbers:
            shutil.copytree(VERSION_1 / "snapshot-000001", self.saved / f"snapshot-{number:06}")

    def test_a_snapshot_of_version_1_is_restored(self) -> None:
        self.copy_version_1(1)
        outcome = self.launch("-n2", "--checkpoint-dir", self.saved, "--resume", PROGRAM, "kinds")
        line = "restarted {} -2 [0.5, 1e+100] [7, 7, 7] -1 first second card-{} 42"
        self.assert_lines(outcome, line.format(0, 1), line.format(1, 0))

    def test_snapshots_are_listed_and_verified(self) -> None:
        self.assert_fails(self.tool("snapshots", self.saved), 1, "saved holds no snapshot")
        self.copy_version_1(1, 2, 3)
        listed = self.tool("snapshots", self.saved)
        self.assertEqual(listed.status, 0)
        self.assertRegex(listed.out, r"\n +3  20\d\d-.* 2 .*B  state  whole +scenario kinds\n$")

        self.damage(self.saved / "snapshot-000002/rank-1")
        (self.saved / "snapshot-000003/manifest.json").unlink()
        listed = self.tool("snapshots", self.saved)
        self.assertEqual(listed.status, 1)
        self.assertIn("snapshot-000002/rank-1 is damaged: its checksum is wrong", listed.out)
        for options, states in (
            ("--json", ["whole", "damaged", "damaged"]),
            ("--json --quick", ["present", "present", "damaged"]),
        ):
            rows = json.loads(self.tool("snapshots", self.saved, *options.split()).out)
            self.assertEqual([row["state"] for row in rows], states)

    def test_the_heat_solver_ends_on_the_same_checksum(self) -> None:
        heat = (BUILD / "examples/heat", "32", "20000")
        expected = self.undisturbed("-n1", *heat).out
        job = self.start("-n3", "--checkpoint-dir", self.saved, "--checkpoint-every", "1ms", *heat)
        wait_until(self.newest)
        job.send_signal(signal.SIGKILL)
        job.finish()
        restarted = self.restart().finish()
        self.assertRegex(restarted.err, "going on from step")
        self.assertEqual((restarted.status, restarted.out), (0, expected))

    def test_the_word_count_restarts_from_each_of_its_snapshots(self) -> None:
        texts = [self.write(f"text-{i}", f"all {chr(97 + i % 26)} " * 5000) for i in range(100)]
        count: list[Word] = ["-n3", BUILD / "examples/word_count", *texts]
        expected = self.undisturbed(*count).out
        options = ("--checkpoint-dir", self.saved, "--checkpoint-every", "1ms", "--keep", "1000")
        self.assertEqual(self.launch(*options, *count).out, expected)
        taken = self.newest()
        self.assertGreater(taken, 0)
        for number in {1, (taken + 1) // 2, taken}:
            restarted = self.restart("--snapshot", str(number)).finish()
            self.assertEqual((restarted.status, restarted.out), (0, expected))


if __name__ == "__main__":
    unittest.main()
