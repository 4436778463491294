"""`--max-restarts`."""

import os
import signal
import unittest

from checkpoint_case import CheckpointCase
from harness import shell, wait_until

RETRIED = "--checkpoint-dir", "ck", "--max-restarts", "1"

# Rank 1 fails, and rank 0 goes on.
LIMPING = (
    "--keep-going",
    "-n",
    "2",
    "sh",
    "-c",
    '[ "$SIDEBAND_RANK" = 0 ] || exit 3; exec "$@"',
    "sh",
)
FAILS_ONCE = shell("[ -e failed ] && exec cat; read -r line; touch failed; exit 3")


class Retries(CheckpointCase):
    def test_they_are_counted(self) -> None:
        job = self.begin("halo", 3, "--max-restarts", "2")
        for news in (
            "restart 1 of at most 2, from the start, since there is no snapshot yet\nfresh\n",
            "restart 2 of at most 2\nrestarted\n",
        ):
            os.kill(self.ranks(job)[1], signal.SIGKILL)
            job.err.until(news)
            self.checkpoint(job)
        os.kill(self.ranks(job)[2], signal.SIGKILL)
        self.assert_fails(job.finish(), 137, "rank 2 .* was killed")

    def test_none_follows_a_kill(self) -> None:
        job = self.start(*RETRIED, *LIMPING, "sleep", "600")
        wait_until(lambda: "exited with status 3" in self.tool("status").out)
        self.assert_lines(self.tool("kill"))
        self.assert_fails(job.finish(), 3, "^sideband: rank 1 .* status 3\n$")

    def test_none_follows_the_timeout(self) -> None:
        outcome = self.launch(*RETRIED, "--timeout", "3s", *LIMPING, "sleep", "600")
        self.assertIn("the job timed out after 3s", outcome.err)
        self.assertNotIn("restart", outcome.err)

    def test_none_follows_the_loss_of_output_and_both_causes_are_given(self) -> None:
        job = self.start(*RETRIED, *LIMPING, "cat", stdout=self.open("/dev/full", "w"))
        wait_until(lambda: "exited with status 3" in self.tool("status").out)
        self.assert_fails(job.finish(b"a line\n"), 3, "status 3\n.*No space left on device\n$")

    def test_a_file_is_read_again_from_where_it_began(self) -> None:
        self.write("input", "taken\nfirst\nsecond\n")
        given = self.open("input", "rb")
        os.lseek(given.fileno(), len("taken\n"), os.SEEK_SET)
        outcome = self.launch(*RETRIED, *FAILS_ONCE, stdin=given)
        self.assertEqual(outcome[:2], (0, "first\nsecond\n"))

    def test_none_goes_on_with_the_rest_of_a_pipe(self) -> None:
        outcome = self.start(*RETRIED, *FAILS_ONCE).finish(b"first\nsecond\n")
        self.assert_fails(outcome, 3, "no restart, since it would lack the standard input")

    def test_a_chosen_snapshot_holds_until_there_is_a_new_one(self) -> None:
        job = self.begin("objects", 2, "--keep", "5")
        self.checkpoint(job)
        self.preempt(job)
        job = self.restart("--snapshot", "1", "--max-restarts", "2")
        for unwanted in 2, 1:
            # A restart that turned to it would say so, or fail.
            (self.directory / f"ck/snapshot-00000{unwanted}/rank-0").unlink()
            os.kill(self.ranks(job)[1], signal.SIGKILL)
            job.err.until("of at most 2\n")
            self.assertEqual(job.err.line(), "restarted")
            self.checkpoint(job)
        self.stop(job)


if __name__ == "__main__":
    unittest.main()
