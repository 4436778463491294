"""What the tests of checkpoint and restart share."""

import json
from typing import Any

from harness import BUILD, SIDEBAND, Case, Outcome, Process, Word

PROGRAM = BUILD / "tests/cr/scenario"
PREEMPTED = 75


class CheckpointCase(Case):
    """Jobs keep their snapshots in `ck`, and run until `stop` is called."""

    def begin(self, scenario: str, ranks: int, *options: Word) -> Process:
        job = self.start("--checkpoint-dir", "ck", "-n", str(ranks), *options, PROGRAM, scenario)
        self.assertEqual(job.err.line(), "fresh")
        return job

    def restart(self, *options: Word) -> Process:
        job = self.spawn(SIDEBAND, "restart", "ck", *options)
        self.assertEqual(job.err.line(), "restarted")
        return job

    def ask(self, job: Process, *options: Word) -> Outcome:
        return self.tool("checkpoint", str(job.pid), *options)

    def checkpoint(self, job: Process, *options: Word) -> Outcome:
        outcome = self.ask(job, *options)
        self.assertEqual((outcome.status, outcome.err), (0, ""))
        return outcome

    def preempt(self, job: Process) -> Outcome:
        self.checkpoint(job, "--term")
        outcome = job.finish()
        self.assert_fails(outcome, PREEMPTED, "ended after a checkpoint")
        return outcome

    def stop(self, job: Process) -> Outcome:
        self.write("stop", "")
        outcome = job.finish()
        self.assertEqual(outcome.status, 0, outcome.err)
        return outcome

    def snapshots(self) -> list[int]:
        manifests = self.directory.glob("ck/snapshot-*/manifest.json")
        return sorted(int(path.parent.name.rpartition("-")[2]) for path in manifests)

    def ranks(self, job: Process) -> list[int]:
        rows: list[dict[str, Any]] = json.loads(self.tool("status", str(job.pid), "--json").out)
        return [int(row["pid"]) for row in rows]

    def assert_unbroken_output(self, ranks: int) -> None:
        """That the files in `out` are those of one run of the halo exchange."""
        texts = {(self.directory / f"out/rank-{rank}.stdout").read_text() for rank in range(ranks)}
        self.assertEqual(len(texts), 1)
        lines = texts.pop().splitlines()
        expected = ["set-up", *map(str, range(len(lines) - 2)), "done"]
        self.assertTrue(
            lines == expected, next((p for p in zip(lines, expected) if p[0] != p[1]), "")
        )
