"""Snapshots as they lie on disk: that of format version 1, the listing, and the examples'."""

import json
import shutil
import unittest
from pathlib import Path

from harness import BUILD, Outcome, Word, wait_until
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

    def test_one_snapshot_is_not_taken_for_a_directory_of_them(self) -> None:
        self.copy_version_1(1)
        one = self.saved / "snapshot-000001"
        for outcome in (
            self.tool("snapshots", one),
            self.tool("restart", one),
            self.launch("--resume", "--checkpoint-dir", one, "true"),
        ):
            self.assert_fails(outcome, 2, "snapshot-000001 is one snapshot: give the directory")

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

    def leave_snapshots(self, *words: Word, is_killed: bool) -> dict[str, bytes]:
        """Gives the output files of an undisturbed run, whose command it then checkpoints."""
        self.undisturbed("--output-dir", "expected", *words)
        expected = self.output("expected")
        self.assertTrue(expected["rank-0.stdout"])
        options = ("--checkpoint-every", "1ms", "--keep", "100000", "--output-dir", "out")

        # Nothing holds an example back, so it may end before its first checkpoint does.
        def run_once() -> int:
            job = self.start("--checkpoint-dir", self.saved, *options, *words)
            if is_killed:
                wait_until(lambda: self.newest() or job.poll() is not None)
                job.kill()
                job.finish()
            else:
                self.assertEqual((job.finish().status, self.output("out")), (0, expected))
            return self.newest()

        wait_until(run_once)
        return expected

    def restart_example(self, number: int, expected: bytes) -> Outcome:
        """A rank 0 that had finished has printed its result, and must not print it again."""
        restarted = self.restart("--snapshot", str(number), "--checkpoint-every", "1h").finish()
        printed = expected.decode() if self.has_rank_0(number) else ""
        self.assertEqual((restarted.status, restarted.out), (0, printed), restarted.err)
        self.assertEqual(self.output("out")["rank-0.stdout"], expected)
        return restarted

    def has_rank_0(self, number: int) -> bool:
        return (self.saved / f"snapshot-{number:06}/rank-0").exists()

    def test_the_heat_solver_ends_on_the_same_checksum(self) -> None:
        heat = (BUILD / "examples/heat", "32", "20000")
        expected = self.leave_snapshots("-n3", *heat, is_killed=True)["rank-0.stdout"]
        self.assertEqual(self.undisturbed("-n1", *heat).out, expected.decode())
        restarted = self.restart_example(self.newest(), expected)
        self.assertEqual("going on from step" in restarted.err, self.has_rank_0(self.newest()))

    def test_the_heat_solver_refuses_a_plate_of_another_size(self) -> None:
        command: list[Word] = ["--checkpoint-dir", self.saved, "--resume", BUILD / "examples/heat"]
        job = self.start(*command, "32", "2000000000")
        wait_until(lambda: self.tool("checkpoint", "--term").status == 0)
        job.finish()
        self.assert_fails(self.launch(*command, "16", "1"), 1, "cannot restart: .*cells")

    def test_the_word_count_restarts_from_its_first_middle_and_last_snapshots(self) -> None:
        texts = [self.write(f"text-{i}", f"all {chr(97 + i % 26)} " * 5000) for i in range(100)]
        count: list[Word] = ["-n3", BUILD / "examples/word_count", *texts]
        expected = self.leave_snapshots(*count, is_killed=False)
        taken = self.newest()
        for number in sorted({1, (taken + 1) // 2, taken}):
            self.restart_example(number, expected["rank-0.stdout"])
            self.assertEqual(self.output("out"), expected)


if __name__ == "__main__":
    unittest.main()
