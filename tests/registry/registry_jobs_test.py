"""The registry, the modex and the collectives, as the ranks of real jobs use them."""

import json
import os
import re
import signal
import unittest
from typing import Any

from harness import BUILD, Case, Outcome, shell, state_of, wait_until

SCENARIO = BUILD / "tests/registry/scenario"
EXAMPLES = BUILD / "examples"


class Jobs(Case):
    def passes(self, scenario: str, size: int = 1, alone: bool = False) -> None:
        """With `alone`, it also passes as a job of one that nothing launched."""
        self.assertEqual(self.launch("-n", str(size), SCENARIO, scenario), Outcome(0))
        if alone:
            self.assertEqual(self.spawn(SCENARIO, scenario).finish(), Outcome(0))

    def status_when(self, *missing: Any) -> Any:
        """The status, once each rank's collective lacks these, with None for a rank in none."""

        def matching() -> Any:
            rows = json.loads(self.tool("status", "--json").out or "[]")
            found = tuple((row.get("collective") or {}).get("missing") for row in rows)
            return rows if found == missing else None

        return wait_until(matching)


class Registry(Jobs):
    def test_operations(self) -> None:
        self.passes("operations", 2, alone=True)

    def test_refusals(self) -> None:
        self.passes("refusals")

    def test_a_watch_that_opens_among_writers_has_no_gap_or_repeat(self) -> None:
        self.passes("contention", 4)

    def test_watches(self) -> None:
        self.passes("watches", alone=True)

    def test_a_slow_watcher_is_told(self) -> None:
        self.passes("slow_watcher")

    def test_triggers_and_gates(self) -> None:
        self.passes("triggers", 4, alone=True)

    def test_a_blocked_get_delays_no_other(self) -> None:
        self.passes("blocked_get", alone=True)

    def test_a_late_reply_goes_to_nobody(self) -> None:
        job = self.start(SCENARIO, "late_reply")
        wait_until((self.directory / "ready").exists)
        job.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(job.pid) == "T")
        self.write("stopped", "")
        wait_until((self.directory / "gave_up").exists)
        job.send_signal(signal.SIGCONT)
        self.assertEqual(job.finish(), Outcome(0))

    def test_a_segment_goes_with_its_job(self) -> None:
        self.passes("job_segment")


class Modex(Jobs):
    def test_a_thousand_fences(self) -> None:
        self.passes("fences", 3, alone=True)

    def test_overwrites_empty_values_and_component_keys(self) -> None:
        self.passes("keys", 3, alone=True)

    def test_gets_with_no_fence(self) -> None:
        self.passes("on_demand", 5)

    def test_watch(self) -> None:
        self.passes("modex_watch", 2)

    def test_owners_that_have_gone(self) -> None:
        outcome = self.launch("-n", "3", "--keep-going", SCENARIO, "owners_go")
        self.assert_fails(outcome, 137, r"^sideband: rank 2 .*SIGKILL\)\n$")
        self.assertEqual(outcome.out, "done\n")

    def test_another_job_and_contacts(self) -> None:
        self.passes("other_job")

    def test_a_job_that_never_starts(self) -> None:
        self.passes("never_started")

    def test_no_head(self) -> None:
        self.assertEqual(self.spawn(SCENARIO, "no_head").finish(), Outcome(0))

    def test_ranks_share_one_copy_of_a_large_fence(self) -> None:
        self.passes("shared_copy", 4)
        self.assertEqual([path for path in self.runtime.rglob("*") if path.is_file()], [])


class Collectives(Jobs):
    def test_the_job_and_subsets(self) -> None:
        self.passes("collectives", 5, alone=True)

    def test_rounds_never_mix_however_the_ranks_are_skewed(self) -> None:
        for ranks in 2, 5:
            self.passes("skewed", ranks)

    def test_misuse(self) -> None:
        self.passes("misuse", 2)

    def test_a_rank_leaves_before_the_fence(self) -> None:
        outcome = self.launch("-n", "4", SCENARIO, "leaves_early")
        self.assert_lines(outcome, *["the fence cannot end: peer 1.3 has left"] * 3)

    def test_a_rank_exits_without_joining(self) -> None:
        script = shell('test $SIDEBAND_RANK = 3 || exec "$0" fence_fails')
        outcome = self.launch("-n", "4", *script, SCENARIO)
        self.assert_lines(outcome, *["the fence cannot end: peer 1.3 has left"] * 3)

    def test_a_member_is_killed_during_one(self) -> None:
        job = self.start("-n", "4", "--keep-going", SCENARIO, "member_killed")
        os.kill(self.status_when([3], [3], [3], None)[1]["pid"], signal.SIGKILL)
        outcome = job.finish()
        self.assertEqual(outcome.lines, ["the allgather cannot end: peer 1.1 has died"] * 3)
        self.assert_fails(outcome, 137, r"^sideband: rank 1 .*SIGKILL\)\n$")

    def test_a_timeout_names_the_missing_and_a_late_arrival_keeps_its_number(self) -> None:
        self.passes("late_arrival", 3)

    def test_status_shows_who_is_missing(self) -> None:
        job = self.start("-n", "3", SCENARIO, "stuck_fence")
        wait_until(lambda: self.tool("registry", "get", "aside").out == "2\n")
        self.status_when(None, [2], None)
        self.assertIn("  waits in fence 1, which lacks rank 2\n", self.tool("status").out)
        self.tool("registry", "put", "go", "now")
        self.assertEqual(job.finish(), Outcome(0))

    def test_status_gives_a_long_list_of_the_missing_once(self) -> None:
        script = '[ "$SIDEBAND_RANK" -ge 2 ] && exec sleep 600; exec "$0" fences'
        job = self.start("-n", "67", *shell(script), SCENARIO)
        whole = "waits in fence 1, which lacks ranks 2-66"

        def waits(*options: str) -> list[str]:
            return re.findall("waits in .*", self.tool("status", *options).out)

        wait_until(lambda: waits() == [whole, "waits in fence 1"])
        self.assertEqual(waits("--rank", "1"), [whole])
        job.terminate()
        job.finish()


class Examples(Case):
    def test_discovery(self) -> None:
        lines = [f"rank {rank}: 7 x {10 * rank} = {70 * rank}" for rank in (1, 2, 3)]
        self.assert_lines(self.launch("-n", "4", EXAMPLES / "discovery"), *lines)
        self.assert_lines(self.spawn(EXAMPLES / "discovery").finish())

    def test_work_queue(self) -> None:
        line = "17984 primes below 200000"
        self.assert_lines(self.launch("-n", "4", EXAMPLES / "work_queue"), line)
        self.assert_lines(self.spawn(EXAMPLES / "work_queue").finish(), line)

    def test_business_cards(self) -> None:
        program = EXAMPLES / "business_cards"
        lines = [f"rank {rank} was greeted by rank {(rank - 1) % 4}" for rank in range(4)]
        self.assert_lines(self.launch("-n", "4", program), *lines)
        self.assert_lines(self.spawn(program).finish(), "rank 0 was greeted by rank 0")


if __name__ == "__main__":
    unittest.main()
