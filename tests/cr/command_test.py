"""Checkpoint and restart from the command line."""

import fcntl
import os
import shutil
import signal
import unittest
from typing import IO, Any

from checkpoint_case import PREEMPTED, PROGRAM, CheckpointCase
from harness import SIDEBAND, SLEEPER, Reader, Word, are_gone, shell, state_of, wait_until


class Run(CheckpointCase):
    def lease(self, path: Word) -> IO[Any]:
        """Whoever opens the file waits until this is closed."""
        self.addCleanup(signal.signal, signal.SIGIO, signal.signal(signal.SIGIO, signal.SIG_IGN))
        leased = self.open(str(path), "a")
        fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        return leased

    def test_requeued_script(self) -> None:
        words = ("--checkpoint-dir", "ck", "--resume", "--output-dir", "out", "-n", "3")
        for beginning in "fresh", "restarted":
            job = self.start(*words, PROGRAM, "halo")
            self.assertEqual(job.err.line(), beginning)
            job.terminate()
            self.assert_fails(job.finish(), PREEMPTED, "ended after a checkpoint to .*ck/")
        self.stop(self.start(*words, PROGRAM, "halo"))
        self.assert_unbroken_output(3)

    def test_a_restart_harms_no_output_file(self) -> None:
        self.preempt(self.begin("halo", 3, "--output-dir", "out"))
        shutil.copytree(self.directory / "ck", self.directory / "copy")
        self.assert_fails(self.tool("restart", "copy"), 1, "copy of .*give --output-dir")
        self.write("out/rank-0.stdout", "")
        self.assert_fails(self.tool("restart", "ck"), 1, "rank-0.stdout has 0 bytes")

    def test_a_file_that_was_moved_away_goes_on_in_a_new_one(self) -> None:
        self.preempt(self.begin("halo", 3, "--output-dir", "out"))
        (self.directory / "out").rename(self.directory / "earlier")
        job = self.restart()
        self.checkpoint(job)
        file = self.directory / "out/rank-0.stdout"
        size = file.stat().st_size
        wait_until(lambda: file.stat().st_size > size)
        ranks = self.ranks(job)
        job.discard()
        wait_until(lambda: are_gone(ranks))
        self.stop(self.restart())
        for path in self.directory.glob("out/rank-*"):
            path.write_text((self.directory / "earlier" / path.name).read_text() + path.read_text())
        self.assert_unbroken_output(3)

    def test_no_snapshot_is_ahead_of_its_output_files(self) -> None:
        job = self.begin("hooks", 2, "--output-dir", "out")
        self.checkpoint(job)
        # The open files take more, but the sync cannot reach them.
        (self.directory / "out").rename(self.directory / "moved")
        self.write("out", "")
        self.assert_fails(self.ask(job), 1, "made durable: cannot list out: Not a directory")
        self.assertEqual(self.snapshots(), [1])
        (self.directory / "out").unlink()
        (self.directory / "moved").rename(self.directory / "out")
        self.checkpoint(job)
        self.assertEqual(self.stop(job).out, (self.directory / "out/rank-1.stdout").read_text())

    def test_a_sync_that_hangs_fails_that_checkpoint_alone(self) -> None:
        job = self.begin("hooks", 2, "--output-dir", "out", "--checkpoint-timeout", "10s")
        self.checkpoint(job)
        (self.directory / "out/rank-1.stdout").unlink()
        with self.lease("out/rank-1.stdout"):
            self.assert_fails(self.ask(job), 1, "output files were not synced within 10s")
        self.assertEqual(self.snapshots(), [1])
        self.checkpoint(job)
        self.stop(job)

    def test_ranks_that_were_stopped_after_a_checkpoint_can_be_preempted(self) -> None:
        job = self.begin("halo", 3)
        self.checkpoint(job, "--stop")
        job.terminate()
        self.assert_fails(job.finish(), PREEMPTED, "ended after a checkpoint")

    def test_a_directory_in_the_environment_is_not_ignored(self) -> None:
        self.environment["SIDEBAND_CHECKPOINT_DIR"] = "ck"
        self.assert_fails(self.launch(PROGRAM, "halo"), 1, "--checkpoint-dir instead")

    def test_what_is_refused(self) -> None:
        job = self.begin("objects", 2)
        again = ("--checkpoint-dir", "ck", "-n", "2", PROGRAM, "objects")
        self.assert_fails(self.launch("--resume", *again), 1, str(job.pid))
        self.preempt(job)
        self.assert_fails(self.launch(*again), 1, "holds snapshots: .*--resume")
        fewer = self.launch("--checkpoint-dir", "ck", "--resume", PROGRAM, "objects")
        self.assert_fails(fewer, 1, "of a job of 2 ranks, and this one has 1")
        self.assert_fails(self.tool("restart", "ck", "--snapshot", "9"), 1, "snapshot.9")
        self.assert_fails(self.tool("restart", "nowhere"), 1, "nowhere")
        self.assert_fails(self.launch("--resume", "true"), 2, "requires --checkpoint-dir")
        for option, value in ("--keep", "0"), ("--checkpoint-every", "0"), ("--max-restarts", "x"):
            outcome = self.launch("--checkpoint-dir", "other", option, value, "true")
            self.assert_fails(outcome, 2, f"bad value '{value}' for {option}")

    def test_periodic_checkpoints_go_on_after_a_kill(self) -> None:
        job = self.begin(
            "halo", 3, "--checkpoint-every", "5ms", "--keep", "3", "--output-dir", "out"
        )
        wait_until(lambda: max(self.snapshots(), default=0) >= 5)
        ranks = self.ranks(job)
        job.discard()
        wait_until(lambda: are_gone(ranks))
        newest = max(self.snapshots())
        job = self.restart()
        wait_until(lambda: max(self.snapshots(), default=0) >= newest + 3)
        self.preempt(job)
        self.assertEqual(len(self.snapshots()), 3)
        self.stop(self.restart())
        self.assert_unbroken_output(3)

    def test_signal_and_restart_from_another_directory(self) -> None:
        (self.directory / "program").symlink_to(PROGRAM)
        job = self.start(
            "--checkpoint-dir", "ck", "--checkpoint-signal", "USR2", "./program", "objects"
        )
        self.assertEqual(job.err.line(), "fresh")
        self.preempt(job)
        job = self.spawn("env", "-C", "/", SIDEBAND, "restart", self.directory / "ck")
        self.assertEqual(job.err.line(), "restarted")
        job.send_signal(signal.SIGUSR2)
        wait_until(lambda: self.snapshots() == [1, 2])
        self.stop(job)

    def test_a_restart_runs_the_program_that_the_ranks_found(self) -> None:
        (self.directory / "work").mkdir()
        (self.directory / "work/program").symlink_to(PROGRAM)
        self.write("program", "#!/bin/sh\nexit 3\n", 0o755)
        job = self.start("--checkpoint-dir", "ck", "--wdir", "work", "./program", "objects")
        self.assertEqual(job.err.line(), "fresh")
        self.preempt(job)
        self.write("work/stop", "")
        self.assertEqual(self.restart().finish().status, 0)

    def test_the_output_of_a_restart_is_kept_apart_until_it_has_resumed(self) -> None:
        needed = self.write("needed", "")
        script = shell('cat needed || exit 3; exec "$0" halo')
        job = self.start(
            "--checkpoint-dir", "ck", "--output-dir", "out", "-n", "3", *script, PROGRAM
        )
        self.assertEqual(job.err.line(), "fresh")
        self.preempt(job)
        needed.unlink()
        self.assertEqual(self.tool("restart", "ck", "--show", "none").status, 3)
        kept = "".join(path.read_text() for path in self.directory.glob("out/restart.*.stderr"))
        self.assertIn("needed: No such file", kept)
        needed.touch()
        self.stop(self.restart())
        self.assertEqual(list(self.directory.glob("out/restart.*")), [])
        self.assert_unbroken_output(3)

    def test_damage_makes_it_fall_back_and_never_start_fresh(self) -> None:
        job = self.begin("objects", 2)
        self.checkpoint(job)
        self.preempt(job)
        self.write("stop", "")
        files = sorted(self.directory.glob("ck/snapshot-*/rank-1"), reverse=True)
        for path, status, complaint in (
            (files[0], 0, "restarting from snapshot 1, not 2: .*damaged.*\nrestarted"),
            (files[1], 1, "(?s)^sideband: cannot restart: .*damaged"),
        ):
            contents = bytearray(path.read_bytes())
            contents[len(contents) // 2] ^= 1
            path.write_bytes(contents)
            outcome = self.launch(
                "--checkpoint-dir", "ck", "--resume", "-n", "2", PROGRAM, "objects"
            )
            self.assert_fails(outcome, status, complaint)

    def test_wait_for_debugger(self) -> None:
        self.preempt(self.begin("hooks", 2))
        for is_let_go in False, True:
            job = self.spawn(SIDEBAND, "restart", "ck", "--wait-for-debugger")
            listed = job.err.until("lets them go").splitlines()[1:3]
            self.assertEqual([int(line.rpartition("pid ")[2]) for line in listed], self.ranks(job))
            if is_let_go:
                self.assert_lines(self.tool("signal", "CONT"))
                self.write("stop", "")
            else:
                job.terminate()
            outcome = job.finish()
            self.assertEqual(outcome.status, 0 if is_let_go else PREEMPTED, outcome.err)
            self.assertEqual("before-resume restart" in outcome.out, is_let_go)

    def test_a_restart_logs_as_its_own_environment_says(self) -> None:
        self.preempt(self.begin("halo", 3))
        self.write("stop", "")
        outcome = self.tool("restart", "ck", "--label", "-x", "SIDEBAND_LOG=debug")
        self.assert_fails(outcome, 0, r"\[1\] sideband oob ")

    def test_preemption_before_a_restart_has_resumed(self) -> None:
        self.preempt(self.begin("objects", 2))
        job = self.start("--checkpoint-dir", "ck", "--resume", "-n", "2", *SLEEPER)
        job.out.lines(2)
        job.terminate()
        self.assert_fails(job.finish(), PREEMPTED, "before it had resumed from .*snapshot-0*1")

    def test_a_job_that_dies_in_its_restart_while_a_checkpoint_waits(self) -> None:
        self.preempt(self.begin("hooks", 2))
        with self.lease(next(self.directory.glob("ck/snapshot-*/job"))) as leased:
            job = self.spawn(PROGRAM, "launcher")
            wait_until(lambda: fcntl.fcntl(leased, fcntl.F_GETLEASE) != fcntl.F_WRLCK)
            # The one that comes second is refused, which shows that the other is waiting.
            asking = [self.spawn(SIDEBAND, "checkpoint", str(job.pid)) for _ in range(2)]
            wait_until(lambda: any(each.poll() is not None for each in asking))
            refused, waiting = sorted(asking, key=lambda each: each.poll() is None)
            self.assert_fails(refused.finish(), 1, "in progress")
            os.kill(self.ranks(job)[1], signal.SIGKILL)
            self.assertEqual(waiting.finish().status, 1)
        self.assert_lines(job.finish(), "137")
        self.stop(self.restart())

    def test_program_that_does_not_resume_is_pointed_out(self) -> None:
        self.preempt(self.begin("objects", 1))
        outcome = self.launch("--checkpoint-dir", "ck", "--resume", "true")
        self.assert_fails(outcome, 0, "never called resume_point, so it ran from its start")


class Checkpoint(CheckpointCase):
    def test_timing(self) -> None:
        job = self.begin("objects", 2)
        phases = ["entry", "drain", "suspend", "write", "resume", "total"]
        for manner in "", "--barriers":
            table = self.checkpoint(job, "--timing", "--rank", "1", *manner.split()).out
            rows = [line.split() for line in table.splitlines()]
            titles = ["snapshot", "PHASE", *phases, "RANK", *phases]
            self.assertEqual([row[0] for row in rows], titles)
            shares = [float(row[2].rstrip("%")) for row in rows[2:7]]
            self.assertAlmostEqual(sum(shares), 100, delta=0.5)
            for whole, own in zip(rows[2:8], rows[9:]):
                self.assertLessEqual(float(own[1]), float(whole[1]))
                # With no barrier, a rank may have written before the last has suspended.
                self.assertTrue(float(own[1]) > 0 or (own[0], manner) == ("write", ""), own)
        self.assert_fails(self.ask(job, "--timing", "--rank", "2"), 2, "has no rank 2")
        self.stop(job)

    def test_only_barriers_keep_a_rank_from_writing_before_all_have_suspended(self) -> None:
        job = self.begin("hooks", 2)
        for manner in "", "--timing --barriers":
            order = self.write("wait-after-quiesce", "")
            tool = self.spawn(SIDEBAND, "checkpoint", *manner.split())
            job.out.until("after-quiesce prepare")
            if manner:
                self.assertFalse(any(self.directory.glob("ck/.*/rank-0")))
            else:
                wait_until(lambda: any(self.directory.glob("ck/.*/rank-0")))
            order.unlink()
            self.assertEqual(tool.finish().status, 0)
        self.stop(job)

    def test_job_that_ends_while_old_snapshots_are_pruned(self) -> None:
        job = self.begin("hooks", 2, "--keep", "1")
        self.checkpoint(job)
        job.out.until("after-resume continue")
        for number in range(5000):
            self.write(f"ck/snapshot-000001/ballast-{number}", "")
        order = self.write("wait-after-quiesce", "")
        tool = self.spawn(SIDEBAND, "checkpoint")
        job.out.until("after-quiesce prepare")
        self.write("stop", "")
        order.unlink()
        outcome = tool.finish()
        self.assertEqual((outcome.status, outcome.err, job.finish().status), (0, "", 0))
        self.assertEqual(sorted(os.listdir(self.directory / "ck"))[1:], ["snapshot-000002"])

    def test_progress_on_a_terminal(self) -> None:
        job = self.begin("stubborn", 3)
        ours, theirs = os.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        tool = self.spawn(SIDEBAND, "checkpoint", stderr=theirs)
        Reader(ours).until("entry: 2 of 3 ranks")
        self.write("go", "")
        self.assertEqual(tool.finish().status, 0)
        self.stop(job)

    def test_stop(self) -> None:
        job = self.begin("objects", 2)
        pids = self.ranks(job)
        self.checkpoint(job, "--stop")
        wait_until(lambda: [state_of(pid) for pid in pids] == ["T", "T"])
        self.assert_lines(self.tool("signal", "CONT"))
        self.stop(job)
        self.stop(self.restart())

    def test_job_with_no_directory(self) -> None:
        job = self.start(*SLEEPER)
        job.out.line()
        self.assert_fails(self.ask(job), 1, "has no checkpoint directory")

    def test_job_with_no_points(self) -> None:
        job = self.start("--checkpoint-dir", "ck", "--checkpoint-timeout", "1h", *SLEEPER)
        job.out.line()
        self.assert_fails(self.ask(job), 1, "rank 0 did not call resume_point")
        job.terminate()
        self.assert_fails(job.finish(), 143, "did not call resume_point")

    def test_job_with_a_dead_rank(self) -> None:
        job = self.begin("objects", 3, "--keep-going")
        os.kill(self.ranks(job)[1], signal.SIGKILL)
        self.assert_fails(self.ask(job), 1, "rank 1 was killed by signal 9")
        self.write("stop", "")
        self.assertEqual(job.finish().status, 137)


if __name__ == "__main__":
    unittest.main()
