"""The C++ interfaces: the launcher and I/O forwarding from each kind of process, and requests."""

import subprocess
import unittest

from harness import SCENARIO, SIDEBAND, SLEEPER, Case, Outcome, are_gone

STREAMS = "stream_refusals pull_and_push publish flush buffer pacing two_readers faulty_filter"
STREAMS += " record_twice"
LAUNCHER = "events results refusals control handles " + STREAMS
REQUESTS = "replies errors giving_up leases lost_server lost_client lost_relay late_reply"


class Launcher(Case):
    def check(self, kind: str, names: str) -> None:
        for name in names.split():
            with self.subTest(name):
                self.assert_lines(self.spawn(SCENARIO, kind, name).finish())

    def test_from_the_head(self) -> None:
        self.check("head", LAUNCHER + " shutdown")
        self.assertEqual(list(self.runtime.iterdir()), [])

    def test_from_a_tool(self) -> None:
        job = self.start("sh", "-c", "echo up >&2; cat", stdout=subprocess.DEVNULL)
        job.err.line()
        self.check("tool", LAUNCHER)
        self.assertEqual(job.finish().status, 0)

    def test_a_tool_gets_its_answer_though_the_head_then_leaves(self) -> None:
        for name, status in [("outlive_wait", 137), ("outlive_shutdown", 143)] * 3:
            job = self.start(*SLEEPER)
            job.out.line()
            self.check("tool", name)
            self.assertEqual(job.finish().status, status)

    def test_from_a_rank(self) -> None:
        for name in LAUNCHER.split():
            with self.subTest(name):
                outcome = self.launch(SCENARIO, "rank", name)
                self.assertEqual(outcome.status, 0, outcome.err)

    def test_two_ranks_that_both_fail_never_give_0(self) -> None:
        self.check("head", "both_fail")

    def test_2000_jobs_leave_descriptors_and_memory_flat(self) -> None:
        self.check("head", "many_jobs")

    def test_request_and_reply(self) -> None:
        self.check("rpc", REQUESTS)


class ChildJobs(Case):
    def test_parent_and_children_talk_at_once(self) -> None:
        self.assert_lines(self.launch("-n", "2", SCENARIO, "family"))

    def test_the_command_waits_for_a_job_that_outlives_its_parent(self) -> None:
        child = "CHILD=while kill -0 $(cat parent) 2>&-; do sleep 0.01; done; echo late"
        parent = ["sh", "-c", 'echo $$ > parent; exec "$0" abandons_child']
        self.assert_lines(self.launch("--label", "-x", child, *parent, SCENARIO), "[2.0] late")

    def test_the_timeout_covers_such_a_job(self) -> None:
        outcome = self.launch("--timeout=1", "-x", "CHILD=sleep 600", SCENARIO, "abandons_child")
        self.assert_fails(outcome, 124, "timed out after 1s")

    def test_a_failure_that_nobody_waited_for_is_the_commands(self) -> None:
        early = '"$0" abandons_child; while "$1" ps | grep -Eq "^ *[0-9]+[.]2 "; do :; done'
        late = "while kill -0 $(cat parent) 2>&-; do sleep 0.01; done; exit 5"
        for parent, child in (early, "exit 5"), (
            'echo $$ > parent; exec "$0" abandons_child',
            late,
        ):
            outcome = self.launch("-x", f"CHILD={child}", "sh", "-c", parent, SCENARIO, SIDEBAND)
            self.assert_fails(outcome, 5, "job 2 failed, and 1.0, .* rank 0 .* status 5")

    def test_a_job_that_is_ended_on_purpose_has_not_failed(self) -> None:
        for how in "kill", "signal TERM":
            ending = f'"$0" abandons_child; "$1" {how} $("$1" ps | grep -Eo "^ *[0-9]+[.]2 ")'
            words = "-x", "CHILD=exec sleep 600", "sh", "-c", ending, SCENARIO, SIDEBAND
            self.assert_lines(self.launch(*words))

    def test_a_rank_forgets_the_jobs_that_it_has_created(self) -> None:
        self.assert_lines(self.launch(SCENARIO, "many_children"))

    def test_a_push_ends_with_the_process_that_made_it(self) -> None:
        for last_words in "", "hello":
            job = self.start("-x", f"WORDS={last_words}", SCENARIO, "abandons_push")
            self.assert_lines(job.finish(), f"{last_words}.")

    def test_a_failed_job_takes_its_children_with_it(self) -> None:
        parent = ["sh", "-c", '"$0" abandons_child; read go; exit 3']
        job = self.start("-x", f"CHILD={SLEEPER[-1]}", *parent, SCENARIO)
        child = job.out.pids(1)
        self.assert_fails(job.finish(), 3, "rank 0 .* status 3")
        self.assertTrue(are_gone(child))

    def test_a_program_that_nothing_launched_has_no_head(self) -> None:
        advice = "sideband: rank 0: this needs a head: start the program with `sideband run`\n"
        self.assertEqual(self.spawn(SCENARIO, "alone").finish(), Outcome(1, "", advice))


if __name__ == "__main__":
    unittest.main()
