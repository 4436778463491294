"""Sideband inside an application's own main loop, and beside its threads."""

import os
import unittest

from harness import BUILD, Case, Outcome, Word, wait_until
from threaded_case import PREEMPTED, THREADS, ThreadedCase

HOST = BUILD / "tests/embedding/host"
TRANSPORTS = ("auto", "shm", "tcp")


class OwnMainLoop(Case):
    def test_timers_failures_and_quiet(self) -> None:
        self.assert_lines(self.spawn(HOST, "stepping").finish())

    def test_tasks_spawned_during_a_checkpoint_wait_and_keep_their_order(self) -> None:
        self.assert_lines(self.spawn(HOST, "spawning_while_parked").finish())

    def test_every_transport_makes_the_descriptor_readable(self) -> None:
        for transport in TRANSPORTS:
            self.environment["SIDEBAND_TRANSPORT"] = transport
            self.assert_lines(self.launch("-n", "4", HOST, "stepped_ranks"))
            self.assert_lines(self.spawn(HOST, "two_loops").finish())

    @unittest.skipUnless(os.environ["HAS_ASIO"], "Asio is not installed")
    def test_the_asio_example(self) -> None:
        outcome = self.launch("-n", "3", BUILD / "examples/inside_asio")
        self.assert_lines(outcome, *(f"rank {rank} heard 20 beats" for rank in range(3)))


class GoodGuest(Case):
    def test_it_leaves_signals_and_output_alone(self) -> None:
        for transport in TRANSPORTS:
            self.environment["SIDEBAND_TRANSPORT"] = transport
            self.assert_lines(self.spawn(HOST, "good_guest").finish(), "still here")

    def test_a_log_that_nobody_reads_is_no_danger(self) -> None:
        self.environment["SIDEBAND_LOG"] = "debug"
        self.assertIn("only if asked for", self.spawn(HOST, "good_guest").finish().err)
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        outcome = self.spawn(HOST, "good_guest", stderr=writer).finish()
        self.assertEqual(outcome, Outcome(0, "still here\n"))


class Threads(Case):
    scenario: tuple[Word, ...] = (THREADS,)
    example: tuple[Word, ...] = (BUILD / "examples/threads",)

    def test_calls_give_values_errors_and_timeouts(self) -> None:
        self.assert_lines(self.spawn(*self.scenario, "calls").finish())

    def test_calls_fail_at_shutdown(self) -> None:
        self.assert_lines(self.spawn(*self.scenario, "shutdown").finish())

    def test_a_node_that_is_destroyed_while_it_leaves_still_delivers(self) -> None:
        self.assert_lines(self.launch("-n", "2", *self.scenario, "leave_from_another_thread"))

    def test_many_threads_exchange(self) -> None:
        self.assert_lines(self.launch("-n", "3", *self.scenario, "exchange"))

    def test_messages_travel_while_the_application_computes(self) -> None:
        self.assert_lines(self.launch("-n", "2", *self.scenario, "progress"))

    def test_several_nodes_in_one_process(self) -> None:
        self.assert_lines(self.spawn(*self.scenario, "several_nodes").finish())

    def test_the_example(self) -> None:
        self.assert_lines(self.launch("-n", "3", *self.example), "9592 primes below 100000")
        self.assert_lines(self.spawn(*self.example).finish(), "9592 primes below 100000")


if os.environ["HAS_RACE_CHECK"]:
    # GCC 12's cannot start where addresses are as random as newer kernels make them.
    FIXED = ("setarch", "--addr-no-randomize")

    class ThreadsUnderThreadSanitizer(Threads):
        scenario = (*FIXED, BUILD / "tests/embedding/threads_race")
        example = (*FIXED, BUILD / "tests/embedding/threads_example_race")


class StateCheckpoints(ThreadedCase):
    def test_threads_in_step_are_saved_and_restarted(self) -> None:
        job = self.begin("with_points", 3)
        for _ in range(5):
            self.checkpoint()
        self.preempt(job)
        self.preempt(self.restart())
        self.assert_ends_in_step(self.restart(), 3)

    def test_every_registered_thread_must_reach_a_point(self) -> None:
        job = self.begin("straggler", 1, "--checkpoint-timeout", "2s")
        self.assert_fails(self.tool("checkpoint"), 1, "rank 0")
        self.write("mend", "")
        wait_until(lambda: self.tool("checkpoint").status == 0)
        self.write("stop", "")
        self.assertEqual(job.finish().status, 0)

    def test_a_program_that_runs_alone_is_saved_at_its_signal(self) -> None:
        self.environment.update(SIDEBAND_CHECKPOINT_DIR="ck", SIDEBAND_CHECKPOINT_SIGNAL="TERM")
        alone = self.spawn(THREADS, "with_points")
        self.assertEqual(alone.err.line(), "running")
        alone.terminate()
        self.assertEqual(alone.finish().status, PREEMPTED)
        self.environment["SIDEBAND_RESUME"] = "true"
        self.assert_ends_in_step(self.spawn(THREADS, "with_points"), 1)


class CheckpointsOfASteppedLoop(ThreadedCase):
    program = HOST

    def test_a_ring_is_saved_and_restarted(self) -> None:
        job = self.begin("stepped_checkpoints", 3)
        for _ in range(3):
            self.checkpoint()
        self.preempt(job)
        self.preempt(self.restart())
        self.assert_ends_in_step(self.restart(), 3)


if __name__ == "__main__":
    unittest.main()
