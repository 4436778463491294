"""What the tests of checkpoints of threads, and of stepped loops, share."""

from harness import BUILD, SIDEBAND, Case, Process, Word, wait_until

THREADS = BUILD / "tests/embedding/threads"
PREEMPTED = 75


class ThreadedCase(Case):
    """Jobs keep their snapshots in `ck`, and run until there is a file `stop`."""

    program = THREADS

    def begin(self, scenario: str, ranks: int, *options: Word) -> Process:
        job = self.start("--checkpoint-dir", "ck", f"-n{ranks}", *options, self.program, scenario)
        self.assertEqual(job.err.lines(ranks), ["running"] * ranks)
        return job

    def checkpoint(self, *options: Word) -> None:
        outcome = self.tool("checkpoint", *options)
        self.assertEqual((outcome.status, outcome.err), (0, ""))

    def preempt(self, job: Process) -> None:
        self.checkpoint("--term")
        self.assert_fails(job.finish(), PREEMPTED, "ended after a checkpoint")

    def restart(self) -> Process:
        """Until it can be checkpointed again."""
        job = self.spawn(SIDEBAND, "restart", "ck")
        wait_until(lambda: job.poll() is not None or self.tool("checkpoint").status == 0)
        return job

    def assert_ends_in_step(self, job: Process, ranks: int) -> None:
        self.write("stop", "")
        outcome = job.finish()
        expected = [f"rank {rank} is in step" for rank in range(ranks)]
        self.assertEqual((outcome.status, outcome.lines), (0, expected), outcome.err)
        self.assertNotIn("running", outcome.err, "it began again")
