"""How a job ends: its status, who is blamed, and the signals that its ranks get."""

import os
import signal
import socket
import time
import unittest

from harness import INTERRUPTED, LISTENER, SCENARIO, SIDEBAND, SLEEPER, Case, Outcome, are_gone
from harness import process_field, shell, state_of, wait_until

NO_INTERPRETER = (
    "its interpreter was not found; a #! line may be wrong, or end in a carriage return"
)


def blame(rank: int, cause: str) -> str:
    return f"sideband: rank {rank} on {socket.gethostname()} {cause}\n"


def by_rank(*scripts: str) -> list[str]:
    cases = "".join(f"{rank}) {script};; " for rank, script in enumerate(scripts))
    return ["-n", str(len(scripts)), *shell(f"case $SIDEBAND_RANK in {cases}esac")]


class Status(Case):
    def test_the_first_failure_ends_the_job_and_is_alone_blamed(self) -> None:
        outcome = self.launch(*by_rank("exec sleep 600", "exit 7", "exec sleep 600"))
        self.assertEqual(outcome, Outcome(7, "", blame(1, "exited with status 7")))

    def test_a_signal(self) -> None:
        outcome = self.launch(*by_rank("exec sleep 600", "kill -USR1 $$"))
        cause = f"was killed by signal {signal.SIGUSR1:d} (SIGUSR1)"
        self.assertEqual(outcome, Outcome(128 + signal.SIGUSR1, "", blame(1, cause)))

    def test_programs_that_cannot_start(self) -> None:
        self.write("from_windows", "#!/bin/sh\r\ntrue\r\n", 0o755)
        self.write("data", "#!/bin/sh\n")
        self.write("no_interpreter", "echo a shell would run this", 0o755)
        for words, status, cause in [
            (["./from_windows"], 127, "./from_windows: " + NO_INTERPRETER),
            (["missing"], 127, "missing: No such file or directory"),
            (["./data"], 126, "./data: Permission denied"),
            (["./run"], 126, "./run: Permission denied"),
            (["./no_interpreter"], 126, "./no_interpreter: Exec format error"),
            (["--wdir", "/dev/null", "true"], 126, "cannot enter /dev/null: Not a directory"),
        ]:
            expected = Outcome(status, "", blame(0, "could not start: " + cause))
            self.assertEqual(self.launch("-n", "3", *words), expected)

    def test_an_early_clean_exit_ends_nothing(self) -> None:
        job = self.start(*by_rank("read line; echo $line", "echo $$"))
        early = job.out.pids(1)
        wait_until(lambda: are_gone(early))
        self.assert_lines(job.finish(b"still here\n"), "still here")

    def test_keep_going_gives_the_first_failure(self) -> None:
        job = self.start("--keep-going", *by_rank("read go; echo went on; exit 5", "exit 4"))
        wait_until(lambda: "status 4" in self.tool("status").out)
        self.assertEqual(job.finish(), Outcome(4, "went on\n", blame(1, "exited with status 4")))

    def test_a_rank_that_ignores_sigterm_behind_a_shell_is_killed_after_the_grace(self) -> None:
        stubborn = """sh -c 'trap "" TERM; echo $$; exec sleep 600' & wait"""
        job = self.start("--grace", "300ms", *by_rank("read go; exit 3", stubborn))
        hidden = job.out.pids(1)
        began = time.monotonic()
        self.assertEqual(job.finish(), Outcome(3, "", blame(0, "exited with status 3")))
        self.assertGreater(time.monotonic() - began, 0.3)
        self.assertTrue(are_gone(hidden))

    def test_the_grace_lets_ranks_clean_up_even_if_stopped(self) -> None:
        tidy = "trap 'echo tidied; exit 9' TERM; echo $$; kill -STOP $$; sleep 600 & wait"
        job = self.start("--grace", "10min", *by_rank("read go; exit 3", tidy))
        (stopped,) = job.out.pids(1)
        wait_until(lambda: state_of(stopped) == "T")
        self.assertEqual(job.finish(), Outcome(3, "tidied\n", blame(0, "exited with status 3")))

    def test_timeout(self) -> None:
        outcome = self.launch("--timeout", "200ms", "sleep", "600")
        self.assert_fails(outcome, 124, r"^sideband: the job timed out after 200ms\nrank 0 on ")
        self.assert_lines(self.launch("--timeout", "10min", "true"))


class Blame(Case):
    def test_ranks_that_fail_on_losing_the_culprit_are_not_blamed(self) -> None:
        for _ in range(5):
            status, _, err = self.launch("-n", "4", SCENARIO, "last_rank_dies")
            self.assertEqual(status, 137, err)
            self.assertTrue(err.endswith(blame(3, "was killed by signal 9 (SIGKILL)")), err)

    def test_even_when_the_culprit_exits_after_them(self) -> None:
        wait_for_0 = "while kill -0 $(cat first); do sleep 0.01; done"
        ranks = by_rank(
            "echo $$ > first; exec $P last_rank_dies", f"$P last_rank_dies; {wait_for_0}; exit 42"
        )
        self.environment["P"] = str(SCENARIO)
        self.assert_fails(self.launch(*ranks), 42, r"rank 1 on \S+ exited with status 42\n$")

    def test_a_rank_that_fails_on_a_clean_exit_is_blamed(self) -> None:
        self.environment["P"] = str(SCENARIO)
        outcome = self.launch(*by_rank("exec $P last_rank_dies", "true"))
        self.assert_fails(outcome, 1, r"peer 1\.1 .*\n.*rank 0 on \S+ exited with status 1\n$")


class Signals(Case):
    def test_each_is_passed_on_once(self) -> None:
        job = self.start("-n", "2", *LISTENER)
        ranks = job.out.pids(2)
        for name in "SIGTERM", "SIGHUP", "SIGUSR1", "SIGINT", "SIGQUIT", "SIGUSR2":
            job.send_signal(signal.Signals[name])
            self.assertEqual(job.out.lines(2), [f"0 {name}", f"1 {name}"])
        job.send_signal(signal.SIGINT)
        self.assertEqual(job.finish()[:2], (INTERRUPTED, ""))
        self.assertTrue(are_gone(ranks))

    def test_ranks_that_handle_one_decide_the_status(self) -> None:
        job = self.start(*shell("trap 'exit 0' TERM; sleep 600 & echo up; wait"))
        job.out.line()
        job.terminate()
        self.assertEqual(job.finish().status, 0)

    def test_a_stopped_rank_is_woken_to_act_on_one(self) -> None:
        job = self.start(*SLEEPER)
        (rank,) = job.out.pids(1)
        os.kill(rank, signal.SIGSTOP)
        wait_until(lambda: state_of(rank) == "T")
        job.send_signal(signal.SIGHUP)
        self.assert_fails(job.finish(), 129, "SIGHUP")

    def test_nohup(self) -> None:
        job = self.spawn("nohup", SIDEBAND, "run", *LISTENER, stdin=self.open("/dev/null", "w"))
        job.out.line()
        job.send_signal(signal.SIGHUP)
        job.send_signal(signal.SIGUSR1)
        self.assertEqual(job.out.line(), "0 SIGUSR1")

    def test_one_interrupt_during_start_up_reaches_every_rank(self) -> None:
        job = self.start("-n", "100", "--grace", "10min", *SLEEPER)
        job.out.line()
        job.send_signal(signal.SIGINT)
        self.assert_fails(job.finish(), INTERRUPTED, "SIGINT")

    def test_two_interrupts_during_start_up_kill_all(self) -> None:
        job = self.start("-n", "300", "--grace", "10min", *shell("trap '' INT; " + SLEEPER[-1]))
        first = job.out.pids(1)
        # Standard signals merge while they are pending.
        job.send_signal(signal.SIGINT)
        wait_until(lambda: int(process_field(job.pid, "ShdPnd"), 16) == 0)
        job.send_signal(signal.SIGINT)
        outcome = job.finish()
        self.assert_fails(outcome, INTERRUPTED, "SIGKILL|ended during start-up")
        self.assertTrue(are_gone(first + [int(line) for line in outcome.lines]))


if __name__ == "__main__":
    unittest.main()
