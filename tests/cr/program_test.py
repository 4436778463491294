"""What a program sees of checkpoint and restart."""

import signal
import subprocess
import unittest

from checkpoint_case import PREEMPTED, PROGRAM, CheckpointCase
from harness import SIDEBAND, shell, wait_until

QUIESCE = ["before-quiesce", "upper-quiesce", "lower-quiesce", "after-quiesce"]
RESUME = ["before-resume", "lower-resume", "upper-resume", "after-resume"]

# It must run out in some tests, and in the same ones suffice for all else on a busy machine.
SHORT_TIMEOUT = "4s"


def steps(quiesced: list[str], resumed: list[str], outcome: str) -> list[str]:
    return [f"{each} prepare" for each in quiesced] + [f"{each} {outcome}" for each in resumed]


class Hooks(CheckpointCase):
    def test_order_in_each_outcome(self) -> None:
        job = self.begin("hooks", 2)
        self.checkpoint(job)
        self.assertEqual(
            self.preempt(job).out.splitlines(),
            steps(QUIESCE, RESUME, "continue") + steps(QUIESCE, RESUME, "terminate"),
        )
        self.assertEqual(
            self.stop(self.restart()).out.splitlines(), steps(QUIESCE[1:3], RESUME, "restart")
        )

    def test_each_step_failed_in_turn(self) -> None:
        job = self.begin("hooks", 2)
        cases = {
            "before-quiesce": steps(QUIESCE[:1], RESUME[3:], "error"),
            "upper-quiesce": steps(QUIESCE[:2], RESUME[3:], "error"),
            "lower-quiesce": steps(QUIESCE[:3], RESUME[2:], "error"),
            "after-quiesce": steps(QUIESCE, RESUME, "error"),
            **{each: steps(QUIESCE, RESUME, "continue") for each in RESUME},
        }
        for step, expected in cases.items():
            with self.subTest(step):
                before = self.snapshots()
                order = self.write(f"fail-{step}", "")
                outcome = self.ask(job)
                order.unlink()
                self.assert_fails(outcome, 1, f"rank 1: {step} was told to fail")
                self.assertEqual([job.out.line() for _ in expected], expected)
                self.assertEqual(self.snapshots() != before, step in RESUME)
                self.assertEqual("was taken, but" in outcome.err, step in RESUME)
        self.checkpoint(job)
        self.assertEqual(self.stop(job).out.splitlines(), steps(QUIESCE, RESUME, "continue"))

    def test_each_write_failed_in_turn(self) -> None:
        job = self.begin("hooks", 2)
        self.checkpoint(job)
        job.out.until("after-resume continue\n")
        expected = steps(QUIESCE, RESUME, "error")
        for file in "rank-1", "job", "manifest.json":
            with self.subTest(file):
                order = self.write(f"block-{file}", "")
                outcome = self.ask(job)
                order.unlink()
                self.assert_fails(outcome, 1, f"the checkpoint failed: .*/{file}: ")
                self.assertEqual([job.out.line() for _ in expected], expected)
        self.stop(job)
        self.assertEqual(self.snapshots(), [1])
        self.stop(self.restart())

    def test_a_hook_may_throw_anything(self) -> None:
        job = self.begin("hooks", 2)
        order = self.write("odd-before-quiesce", "")
        self.assert_fails(self.ask(job), 1, "rank 1: an exception of an unknown type")
        order.unlink()
        self.checkpoint(job)
        self.stop(job)

    def test_hooks_that_never_end(self) -> None:
        job = self.begin("hooks", 2, "--checkpoint-timeout", SHORT_TIMEOUT)
        for step, phase, expected in (
            ("lower-quiesce", "drain", steps(QUIESCE[:3], RESUME[2:], "error")),
            ("upper-resume", "resume", steps(QUIESCE, RESUME, "continue")),
        ):
            order = self.write(f"hang-{step}", "")
            self.assert_fails(self.ask(job), 1, f"did not end the {phase} phase within")
            self.assertEqual([job.out.line() for _ in expected], expected)
            order.unlink()
        self.stop(job)

    def test_hook_that_fails_in_a_restart(self) -> None:
        self.preempt(self.begin("hooks", 2))
        self.write("fail-lower-resume", "")
        self.assert_fails(self.tool("restart", "ck"), 1, "cannot restart: rank 1: lower-resume was")


class Points(CheckpointCase):
    def assert_holds_off(self, way: str, complaint: str) -> None:
        self.write(way, "")
        job = self.begin("stubborn", 3, "--checkpoint-timeout", SHORT_TIMEOUT)
        self.assert_fails(self.ask(job), 1, complaint)
        self.assertEqual(self.snapshots(), [])
        self.write("go", "")
        job.out.until("willing")
        self.checkpoint(job)
        self.stop(job)

    def test_rank_that_waits_and_reaches_no_point(self) -> None:
        self.assert_holds_off("sleep", "rank 1 reached no quiesce_point within 4s")

    def test_rank_that_computes_and_reaches_no_point(self) -> None:
        self.assert_holds_off("compute", "rank 1 reached no quiesce_point within 4s")

    def test_guard(self) -> None:
        self.assert_holds_off("guard", "rank 1 reached no quiesce_point within 4s")

    def test_switched_off(self) -> None:
        self.assert_holds_off("switch", "rank 1: it has switched checkpoints off")

    def test_second_request_is_told_of_the_first(self) -> None:
        job = self.begin("stubborn", 2)
        first = self.spawn(SIDEBAND, "checkpoint")
        job.out.until("wanted")
        self.assert_fails(self.ask(job), 1, "a checkpoint is in progress")
        self.write("go", "")
        self.assertEqual(first.finish().status, 0)
        self.stop(job)

    def test_other_tasks_and_their_timeouts_stand_still(self) -> None:
        self.stop(self.begin("standstill", 1))

    def test_ranks_ask_together(self) -> None:
        outcome = self.stop(self.begin("asking", 4))
        self.assertEqual(outcome.lines, 4 * ["step 1 is snapshot 1"] + 4 * ["step 2 is snapshot 2"])
        outcome = self.stop(self.restart("--snapshot", "1"))
        self.assertEqual(outcome.lines, 4 * ["step 2 is snapshot 3"])

    def test_one_rank_asks_while_it_works_on(self) -> None:
        self.stop(self.begin("asking-aside", 4))
        self.assertEqual(self.snapshots(), [1])

    def test_one_rank_asks_while_the_others_need_it(self) -> None:
        self.stop(self.begin("asking-alone", 3, "--checkpoint-timeout", "1h"))
        self.assertEqual(self.snapshots(), [1])

    def test_a_wait_for_the_outside_is_no_deadlock(self) -> None:
        job = self.begin("asking-beside-waits", 2, "--stdin", "1")
        for awaited in "input", "key":
            self.assertEqual(job.out.line(), "waiting")
            # Well past the time in which a deadlock is declared.
            with self.assertRaises(subprocess.TimeoutExpired):
                job.wait(1.5)
            if awaited == "input":
                job.tell("x")
            else:
                self.assert_lines(self.tool("registry", "put", "-t", "box", "key", "1"))
        self.stop(job)
        self.assertEqual(self.snapshots(), [1, 2])

    def test_living_child_job(self) -> None:
        self.stop(self.begin("parent", 1))
        self.assertEqual(self.snapshots(), [1])


class State(CheckpointCase):
    def test_each_kind_of_object_and_each_change_to_one(self) -> None:
        self.preempt(self.begin("objects", 2))
        for change, complaint in {
            "other-key": "'one' is in the snapshot, but this program does not protect it",
            "more-keys": "'more' is not in the snapshot",
            "other-type": r"'many' is of type particle of \d+ bytes in the .*of type double here",
            "other-element": "'many' is of type particle of 16 bytes .*particle of 32 bytes here",
            "other-size": "'span' has 12 bytes in the snapshot, but 8 here",
            "other-packable": "'nested' has changed its type",
        }.items():
            with self.subTest(change):
                order = self.write(change, "")
                outcome = self.tool("restart", "ck")
                order.unlink()
                self.assert_fails(outcome, 1, f"^sideband: cannot restart: rank .: .*{complaint}")
        self.stop(self.restart())

    def test_registry_modex_and_a_finished_rank(self) -> None:
        job = self.begin("services", 3)
        job.out.until("rank 2 has run")
        self.preempt(job)
        self.write("stop", "")
        self.assertEqual(self.stop(self.restart()).out, "")

    def test_a_finished_rank_adds_nothing_to_its_files(self) -> None:
        script = shell('"$0" services && echo "the wrapper of $SIDEBAND_RANK ends"')
        job = self.start(
            "--checkpoint-dir", "ck", "--output-dir", "out", "-n", "3", *script, PROGRAM
        )
        job.out.until("the wrapper of 2 ends")
        self.preempt(job)
        before = (self.directory / "out/rank-2.stdout").read_text()
        self.write("stop", "")
        self.stop(self.restart())
        self.assertEqual((self.directory / "out/rank-2.stdout").read_text(), before)
        self.assertIn("wrapper of 2", (self.directory / "out/restart.rank-2.stdout").read_text())
        self.assertIn("wrapper of 0", (self.directory / "out/rank-0.stdout").read_text())

    def test_each_departure_is_given_once(self) -> None:
        self.stop(self.begin("leavers", 3))
        for _ in range(2):
            self.stop(self.restart())
        self.assertEqual(self.snapshots(), [2, 3])

    def test_jobs_that_ranks_create_keep_their_ids_and_files(self) -> None:
        expected = {f"job-{2 + n}.rank-0.stdout": f"{n or 'set-up'}\n" for n in range(4)}
        job = self.begin("family", 1, "--output-dir", "out")
        for is_last in False, True:
            self.stop(job)
            files = self.directory.glob("out/job-*.stdout")
            self.assertEqual({path.name: path.read_text() for path in files}, expected)
            (self.directory / "go").rmdir()
            if not is_last:
                job = self.restart()

    def test_what_cout_holds_is_counted(self) -> None:
        self.stop(self.begin("buffered", 1, "--output-dir", "out"))
        self.assertEqual(self.stop(self.restart()).out.split(), ["set-up", "3", "4", "5", "done"])
        self.assert_unbroken_output(1)

    def test_routes_take_no_input_meanwhile_and_survive(self) -> None:
        self.stop(self.begin("routes", 2))

    def test_with_no_directory(self) -> None:
        self.write("stop", "")
        self.assertEqual(self.launch("-n", "2", PROGRAM, "objects"), (0, "", "fresh\n"))
        self.assertEqual(self.spawn(PROGRAM, "objects").finish(), (0, "", "fresh\n"))

    def test_program_that_runs_alone(self) -> None:
        self.environment |= {"SIDEBAND_CHECKPOINT_DIR": "ck", "SIDEBAND_CHECKPOINT_SIGNAL": "USR1"}
        alone = self.spawn(PROGRAM, "objects")
        self.assertEqual(alone.err.line(), "fresh")
        alone.send_signal(signal.SIGUSR1)
        wait_until(self.snapshots)
        alone.discard()
        self.assert_fails(self.spawn(PROGRAM, "objects").finish(), 1, "holds snapshots")

        self.environment |= {"SIDEBAND_RESUME": "true", "SIDEBAND_CHECKPOINT_SIGNAL": "TERM"}
        alone = self.spawn(PROGRAM, "objects")
        self.assertEqual(alone.err.line(), "restarted")
        alone.terminate()
        self.assert_fails(alone.finish(), PREEMPTED, "ended after a checkpoint")
        self.stop(self.restart())


if __name__ == "__main__":
    unittest.main()
