"""Nothing that a job started outlives it, whichever of our processes is killed."""

import os
import signal
import unittest
from pathlib import Path

from harness import (
    SLEEPER,
    Case,
    Process,
    are_gone,
    parent_of,
    process_field,
    shell,
    state_of,
    wait_until,
)

PROMISED_SECONDS = 2

# Prints four process ids: its own, a child's, one in a new session, and a daemon's.
FAMILY = shell(
    """
    trap '' TERM HUP INT
    leaf='echo $$; exec sleep 600'
    sh -c "$leaf" &
    setsid sh -c "$leaf" &
    (setsid sh -c "$leaf" &)
    echo $$ >&2
    read go
    test $SIDEBAND_RANK = 0 || wait
    """
)


class Orphans(Case):
    def start_family(self, size: int = 2) -> Process:
        job = self.start("-n", str(size), "--grace", "100ms", *FAMILY, start_new_session=True)
        ranks = job.err.pids(size)
        wait_until(lambda: f" {size}/{size} " in self.tool("ps").out)
        self.keeper = parent_of(ranks[0])
        self.guard = parent_of(self.keeper)
        self.assertEqual(parent_of(self.guard), job.pid)
        self.everyone = [*ranks, *job.out.pids(3 * size), self.keeper, self.guard]
        return job

    def assert_all_go(self) -> None:
        wait_until(lambda: are_gone(self.everyone), PROMISED_SECONDS)

    def assert_nothing_left(self) -> None:
        self.assert_all_go()
        self.assertEqual(list(self.runtime.iterdir()), [])

    def test_the_launcher_is_killed(self) -> None:
        self.start_family().kill()
        self.assert_nothing_left()

    def test_its_process_group_is_killed_while_it_is_stopped(self) -> None:
        job = self.start_family()
        job.send_signal(signal.SIGSTOP)
        os.killpg(job.pid, signal.SIGKILL)
        self.assert_nothing_left()

    def test_a_helper_is_killed(self) -> None:
        for title in "sb-keeper", "sb-guard":
            with self.subTest(title):
                job = self.start_family()
                victim = self.keeper if title == "sb-keeper" else self.guard
                self.assertEqual(Path(f"/proc/{victim}/comm").read_text(), title + "\n")
                os.kill(victim, signal.SIGKILL)
                self.assert_all_go()
                self.assert_fails(job.finish(), 137, "rank 0 .* process keeper")
                self.assert_nothing_left()

    def test_both_helpers_are_killed_together(self) -> None:
        bystander = self.start(*SLEEPER).out.pids(1)
        job = self.start_family()
        for number in signal.SIGSTOP, signal.SIGKILL:
            for victim in self.keeper, self.guard:
                os.kill(victim, number)
        self.assert_all_go()
        self.assert_fails(job.finish(), 137, "rank 0 .* process keeper")
        self.assertFalse(are_gone(bystander))

    def test_the_launcher_and_the_keeper_are_killed_together(self) -> None:
        job = self.start_family()
        os.kill(self.keeper, signal.SIGSTOP)
        job.kill()
        job.wait()
        os.kill(self.keeper, signal.SIGKILL)
        self.assert_nothing_left()

    def test_the_launcher_is_killed_during_start_up(self) -> None:
        job = self.start("-n", "300", *SLEEPER)
        job.out.pids(1)
        job.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(job.pid) == "T")
        processes = [int(path.name) for path in Path("/proc").glob("[0-9]*")]
        guards = [each for each in processes if process_field(each, "PPid") == str(job.pid)]
        job.kill()
        # Each leaves only when it has no descendant.
        wait_until(lambda: are_gone(guards), PROMISED_SECONDS)
        self.assertTrue(are_gone([int(line) for line in job.finish().lines]))

    def test_one_of_the_keepers_of_a_large_job_is_killed(self) -> None:
        job = self.start("-n", "100", *SLEEPER)
        ranks = job.out.pids(100)
        keepers = sorted({parent_of(each) for each in ranks})
        # A launcher that a sanitizer has made large forks no more of them.
        if int(process_field(job.pid, "VmHWM")) < 128 << 10:
            self.assertEqual(len(keepers), min(len(os.sched_getaffinity(0)), 4))
        self.everyone = [*ranks, *keepers, *map(parent_of, keepers)]
        os.kill(keepers[-1], signal.SIGKILL)
        self.assertIn("process keeper", job.finish().err)
        self.assert_nothing_left()

    def test_a_job_that_succeeds_leaves_nothing_either(self) -> None:
        self.assert_lines(self.start_family(1).finish())
        self.assertTrue(are_gone(self.everyone))
        self.assert_nothing_left()


if __name__ == "__main__":
    unittest.main()
