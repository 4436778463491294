"""Whole-process images, with the real CRIU that $SIDEBAND_CRIU names. It needs root."""

import hashlib
import json
import os
import signal
import sys
import unittest
from pathlib import Path

from harness import Process, Word, are_gone, state_of, wait_until
from recovery import PROGRAM, SKIPPED, Recovering

CRIU = os.environ.get("SIDEBAND_CRIU", "")


def descendants(pid: int) -> list[int]:
    children = map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
    return [each for child in children for each in (child, *descendants(child))]


class Images(Recovering):
    def setUp(self) -> None:
        super().setUp()
        self.environment["SIDEBAND_CRIU"] = CRIU

    def begin(self, *words: Word) -> Process:
        return self.start("--checkpoint-dir", self.saved, "--checkpointer", "criu", *words)

    def checkpoint(self, *options: str) -> None:
        outcome = self.tool("checkpoint", *options)
        self.assertEqual(outcome.status, 0, outcome.err)

    def preempt(self, job: Process) -> list[str]:
        """Gives the lines that it printed."""
        self.checkpoint("--term")
        outcome = job.finish()
        self.assertEqual(outcome.status, 75, outcome.err)
        return outcome.lines

    def restart_and_wait(self, *words: Word) -> Process:
        """Until it can be checkpointed again."""
        job = self.restart(*words)
        wait_until(lambda: job.poll() is not None or self.tool("checkpoint").status == 0)
        return job

    def test_a_job_goes_on_after_its_images(self) -> None:
        expected = self.undisturbed("-n3", PROGRAM, "unprotected").lines
        job = self.begin("-n3", PROGRAM, "unprotected")
        self.ranks(3)
        self.checkpoint()
        self.checkpoint()
        self.let_go()
        self.assert_lines(job.finish(), *expected)
        self.assertEqual(self.tool("snapshots", self.saved).status, 0)

    def test_a_restart_of_a_restart_on_other_hosts_prints_each_line_once(self) -> None:
        self.environment["SIDEBAND_TRANSPORT"] = "shm"
        expected = self.undisturbed("-n3", PROGRAM, "unprotected").lines
        job = self.begin("-n3", PROGRAM, "unprotected")
        self.ranks(3)
        lines = self.preempt(job)
        lines += self.preempt(self.restart_and_wait("-H", "a:2,b:1"))
        self.let_go()
        outcome = self.restart().finish()
        self.assertEqual(outcome.status, 0, outcome.err)
        self.assertEqual(sorted(lines + outcome.lines), expected)
        self.assert_all_clear()

    def test_streams_environment_status_and_finished_ranks(self) -> None:
        self.environment["COLOUR"] = "red"
        job = self.begin("-n2", PROGRAM, "echo")
        self.ranks(1)
        self.assertEqual(job.out.line(), "rank 1 finishes")
        self.preempt(job)
        self.environment["COLOUR"] = "blue"
        self.let_go()
        outcome = self.restart().finish(b"typed\n")
        self.assertEqual((outcome.status, outcome.out), (7, "typed blue\n"), outcome.err)
        self.assertIn("an error\n", outcome.err)

    def test_a_rank_that_asked_for_the_image_gets_its_answer_and_its_hook(self) -> None:
        self.assert_lines(
            self.begin("-n2", PROGRAM, "ask").finish(), *["snapshot 1, 0 restarts"] * 2
        )
        outcome = self.restart().finish()
        self.assertEqual(outcome.lines, ["snapshot 1, 1 restarts"] * 2, outcome.err)

    def test_requests_survive_an_image_and_fail_at_its_restart(self) -> None:
        def outcomes(how: str) -> list[str]:
            return [f"{each}: {how}" for each in ("modex", *["wait_for", "watch"] * 2)]

        self.assert_lines(self.begin("-n2", PROGRAM, "pending").finish(), *outcomes("answered") * 2)
        cut_off = outcomes("what it was waiting for did not survive the restart")
        self.assert_lines(self.restart().finish(), *cut_off, *outcomes("answered"))

    def test_the_log_follows_the_new_environment(self) -> None:
        job = self.begin("-n2", PROGRAM, "unprotected")
        self.ranks(2)
        self.preempt(job)
        self.let_go()
        outcome = self.restart("--label", "-x", "SIDEBAND_LOG=debug").finish()
        self.assert_fails(outcome, 0, r"\[1\] sideband oob ")

    def test_ranks_that_are_always_in_collectives(self) -> None:
        job = self.begin("-n3", PROGRAM, "meet")
        self.ranks(3)
        self.preempt(job)
        self.let_go()
        self.assertEqual(self.restart().finish().status, 0)

    def test_signals_reach_a_restored_rank_and_it_is_no_orphan(self) -> None:
        job = self.begin(PROGRAM, "echo")
        self.ranks(1)
        self.preempt(job)
        job = self.restart_and_wait()
        (restored,) = (row["pid"] for row in json.loads(self.tool("status", "--json").out))
        self.assertEqual(restored, descendants(job.pid)[-1])
        self.assertEqual(self.tool("signal", "STOP").status, 0)
        wait_until(lambda: state_of(restored) == "T")
        self.assertEqual(self.tool("signal", "CONT").status, 0)
        wait_until(lambda: state_of(restored) != "T")
        self.tool("signal", "USR2")
        self.assert_fails(job.finish(), 128 + signal.SIGUSR2, "SIGUSR2")

        job = self.restart_and_wait()
        below = descendants(job.pid)
        job.kill()
        wait_until(lambda: are_gone(below))

    def test_an_image_is_private_and_holds_no_secret(self) -> None:
        job = self.begin("-n2", PROGRAM, "unprotected")
        self.ranks(2)
        (material,) = (path.read_bytes() for path in self.runtime.glob("*/secret"))
        key = hashlib.blake2b(material, digest_size=32).digest()
        self.preempt(job)
        files = [path for path in self.saved.rglob("*") if path.is_file()]
        self.assertTrue(any(b"a" * 100_000 in path.read_bytes() for path in files))
        for path in files:
            self.assertEqual(path.stat().st_mode & 0o077, 0, path)
            for half in material[:16], material[16:], key[:16], key[16:]:
                self.assertFalse(half in path.read_bytes(), path)

    def test_a_damaged_image_is_passed_over(self) -> None:
        job = self.begin(PROGRAM, "echo")
        self.ranks(1)
        self.checkpoint()
        self.preempt(job)
        self.damage(next(self.saved.glob("snapshot-000002/*/pages-*")))
        self.let_go()
        self.assert_fails(self.restart().finish(), 7, "from snapshot 1, not 2: .*pages-")

    def test_a_thread_that_blocks_all_signals_is_saved_too(self) -> None:
        job = self.begin(PROGRAM, "thread")
        self.ranks(1)
        self.preempt(job)
        job = self.restart_and_wait()
        self.let_go()
        self.assert_lines(job.finish())

    def test_a_thread_that_cannot_be_halted_is_named_and_the_job_runs_on(self) -> None:
        self.write("deaf", "")
        job = self.begin(PROGRAM, "thread")
        self.ranks(1)
        self.assert_fails(self.tool("checkpoint"), 1, "rank 0.*thread .* does not take signal")
        self.let_go()
        self.assert_lines(job.finish())

    def test_a_criu_that_cannot_serve_is_named_before_the_job_starts(self) -> None:
        old = self.write("old", "#!/bin/sh\necho Version: 3.17.1\n", 0o755)
        script = f'#!/bin/sh\nexec setpriv --bounding-set -all --inh-caps -all "{CRIU}" "$@"\n'
        for criu, complaint in (
            ("/no/criu", "cannot run /no/criu: No such file.*SIDEBAND_CRIU"),
            (str(old), "version 3.17, and 4.2 is the oldest"),
            (str(self.write("powerless", script, 0o755)), "CRIU cannot be used here: .*CAP_"),
        ):
            self.environment["SIDEBAND_CRIU"] = criu
            self.assert_fails(self.begin("touch", "ran").finish(), 1, complaint)
            self.assertFalse((self.directory / "ran").exists())


if __name__ == "__main__":
    if os.geteuid() != 0 or not CRIU:
        print("skipped: it needs root, and SIDEBAND_CRIU")
        sys.exit(SKIPPED)
    unittest.main()
