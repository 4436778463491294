"""A request succeeds whatever the ranks are waiting for, and no message is lost or repeated."""

import os
import signal
import unittest

from checkpoint_case import PREEMPTED, CheckpointCase
from harness import Word
from stand_in import OnHosts


class Traffic(CheckpointCase):
    def go_through(self, scenario: str, ranks: int, *options: Word) -> None:
        """Checkpoints that the job survives, a restart, and a restart of that."""
        job = self.begin(
            scenario, ranks, "--checkpoint-timeout", "20s", "--output-dir", "out", *options
        )
        for _ in range(2):
            for _ in range(3):
                self.checkpoint(job)
            self.preempt(job)
            job = self.restart()
        self.stop(job)

    def test_halo_exchange_with_skewed_ranks(self) -> None:
        self.go_through("halo", 6)
        self.assert_unbroken_output(6)

    def test_halo_exchange_on_wildcards(self) -> None:
        self.go_through("halo-wildcards", 5)

    def test_halo_exchange_in_the_background(self) -> None:
        self.go_through("halo", 3, "--checkpoint-background")
        self.assert_unbroken_output(3)

    def test_receives_that_are_posted_across_points(self) -> None:
        self.go_through("posted", 4)

    def test_collectives(self) -> None:
        self.go_through("collectives", 4)

    def test_manager_and_workers(self) -> None:
        self.go_through("farm", 6)

    def test_manager_whose_wait_is_its_point(self) -> None:
        self.go_through("farm-waiting", 6)

    def test_pipeline_with_a_backlog(self) -> None:
        self.go_through("pipeline", 3, "-x", "SIDEBAND_RECEIVE_BUDGET=1MiB")

    def test_pipeline_over_tcp(self) -> None:
        self.environment["SIDEBAND_TRANSPORT"] = "tcp"
        self.go_through("pipeline", 3, "-x", "SIDEBAND_RECEIVE_BUDGET=1MiB")

    def test_draining_with_flow_control_full(self) -> None:
        self.go_through("flood", 2, "-x", "SIDEBAND_RECEIVE_BUDGET=256KiB")

    def test_task_that_receives_beside_the_points(self) -> None:
        self.go_through("side-task", 2)

    def test_rank_with_many_points_for_each_message(self) -> None:
        self.go_through("sparse", 2)

    def test_rank_that_finishes_after_losing_a_connection(self) -> None:
        self.assert_severed("severed")

    def test_rank_that_exits_without_leaving_after_losing_a_connection(self) -> None:
        self.assert_severed("severed-exit")

    def assert_severed(self, scenario: str) -> None:
        job = self.begin(scenario, 2)
        refusal = "rank 1 finished after it had lost its connection to rank 0"
        self.assert_fails(self.ask(job), 1, refusal)
        self.assertEqual(self.snapshots(), [])
        self.stop(job)


class Hosts(CheckpointCase, OnHosts):
    def test_restart_from_two_hosts_onto_one(self) -> None:
        job = self.begin("halo", 4, "-H", "a:2,b:2", "--output-dir", "out")
        self.checkpoint(job)
        self.preempt(job)
        self.assertEqual(self.started(), ["a", "b"])
        job = self.restart("--agent", self.agent, "-H", "c")
        self.preempt(job)
        self.stop(self.restart())
        self.assert_unbroken_output(4)
        self.assert_all_clear()

    def test_finished_rank_on_another_host(self) -> None:
        job = self.begin("services", 3, "-H", "a:2,b:1")
        job.out.until("rank 2 has run")
        self.preempt(job)
        self.write("stop", "")
        self.stop(self.restart("--agent", self.agent, "-H", "a:1,b:2"))

    def test_automatic_restart_leaves_out_a_lost_host(self) -> None:
        job = self.begin("halo", 4, "-H", "a:2,b:2", "--max-restarts", "1", "--output-dir", "out")
        self.checkpoint(job)
        self.before("b", "exit 255")
        os.kill(self.daemon("b"), signal.SIGKILL)
        job.err.until("restart 1 of at most 1\nrestarted\n")
        self.stop(job)
        self.assert_unbroken_output(4)

    def test_and_all_those_that_fail_to_start_again(self) -> None:
        job = self.begin("halo", 4, "-H", "a:2,b:1,c:1", "--max-restarts", "2")
        self.checkpoint(job)
        for host in "bc":
            self.before(host, "exit 255")
        os.kill(self.ranks(job)[3], signal.SIGKILL)
        self.assertIn("no daemon started on", job.err.until("restart 2 of at most 2\nrestarted\n"))
        self.stop(job)

    def test_preemption_while_the_hosts_start(self) -> None:
        self.before("a", "exec sleep 600")
        job = self.start("--checkpoint-dir", "ck", "-H", "a", "true")
        self.daemon("a")
        job.terminate()
        self.assert_fails(job.finish(), PREEMPTED, "nothing is lost")

    def test_every_host_must_see_the_directory(self) -> None:
        # Each process finds its own working directory there.
        outcome = self.launch("--checkpoint-dir", "/proc/self/cwd/ck", "-H", "a", "echo", "ran")
        self.assert_fails(outcome, 1, "on a: .*ck")
        self.assertEqual(outcome.out, "")


if __name__ == "__main__":
    unittest.main()
