"""Kills a rank, a daemon or the launcher at seeded moments, and always gets the same output."""

import os
import random
import shutil
import signal
import time
import unittest

from harness import Word, are_gone, wait_until
from recovery import PROGRAM, Recovering

RANKS = 4
JOBS = 40
KILLS_OF_EACH = 5
LAYOUTS = ["localhost:2,a:2", "a:1,b:3", "a:4"]


class Kills(Recovering):
    def command(self, dice: random.Random) -> list[Word]:
        """The same each time but for these choices, as a batch script that is requeued."""
        manner = dice.choice(["", "--checkpoint-background"]).split()
        return [
            *("-n", str(RANKS), "-H", dice.choice(LAYOUTS), "--output-dir", "out", *manner),
            *("--checkpoint-dir", self.saved, "--checkpoint-every", "3ms", "--resume"),
            *(PROGRAM, "mix"),
        ]

    def start_and_kill(self, dice: random.Random) -> None:
        self.hold()
        before = self.newest()
        job = self.start(*self.command(dice))
        ranks = self.ranks(RANKS)
        # Otherwise the moment may also fall in the restart itself.
        if dice.random() < 0.6:
            wait_until(lambda: self.newest() > before or job.poll() is not None)
        time.sleep(dice.uniform(0, 0.02))
        self.assertIsNone(job.poll(), "it ended by itself")
        os.kill(dice.choice([dice.choice(ranks), self.daemon("a"), job.pid]), signal.SIGKILL)
        self.assertNotEqual(job.finish().status, 0)
        wait_until(lambda: are_gone(ranks))

    def test_every_kill_ends_in_the_same_output(self) -> None:
        self.undisturbed("-n", str(RANKS), "--output-dir", "expected", PROGRAM, "mix")
        expected = self.output("expected")
        self.assertEqual(b"".join(expected.values()).count(b"\n"), 30 * RANKS)
        in_checkpoints = 0
        for seed in range(JOBS):
            with self.subTest(seed=seed):
                dice = random.Random(seed)
                for folder in self.saved, self.directory / "out":
                    shutil.rmtree(folder, ignore_errors=True)
                for _ in range(KILLS_OF_EACH):
                    self.start_and_kill(dice)
                    in_checkpoints += any(self.saved.glob(".sideband-partial-*"))
                self.let_go()
                outcome = self.launch(*self.command(dice))
                self.assertEqual((outcome.status, outcome.err), (0, ""))
                self.assertEqual(self.output("out"), expected)
        print(f"{in_checkpoints} kills left a checkpoint half made")
        self.assertGreater(in_checkpoints, 0)


if __name__ == "__main__":
    unittest.main()
