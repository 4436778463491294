"""Real processes that share memory."""

import fcntl
import os
import shutil
import signal
import time
import unittest
from pathlib import Path

from harness import BUILD, SIDEBAND, Case, are_gone, process_field, state_of, wait_until

NEIGHBOURS = BUILD / "tests/oob/neighbours"
NOBODY = 65534
KIB = 1024


def kernel_memory() -> int:
    fields = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
    return KIB * (int(fields["SUnreclaim:"]) + int(fields["KernelStack:"]))


class Neighbours(Case):
    def test_no_wake_up_is_lost(self) -> None:
        for spin, pause in ("0", "3"), ("10us", "40"):
            self.environment["SIDEBAND_SPIN"] = spin
            self.assert_lines(self.launch("-n", "2", NEIGHBOURS, "volley", "10000", pause))

    def test_two_ranks_on_one_core_take_turns_however_long_they_may_spin(self) -> None:
        # Spinning out even a tenth of these waits would take far longer than the test may.
        self.environment["SIDEBAND_SPIN"] = "50ms"
        core = str(min(os.sched_getaffinity(0)))
        words = "-n", "2", "taskset", "-c", core, NEIGHBOURS, "volley", "20000", "0"
        self.assert_lines(self.launch(*words))

    def test_an_ordinary_user_needs_no_rights_over_the_other_process(self) -> None:
        programs = [shutil.copy(each, self.directory) for each in (SIDEBAND, NEIGHBOURS)]
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.getuid() == 0 else {}
        self.directory.chmod(0o755)
        self.runtime.chmod(0o777)
        job = self.spawn(programs[0], "run", "-n", "2", programs[1], "volley", "99", "0", **user)
        self.assert_lines(job.finish())

    def test_a_rank_that_is_killed_half_way_through_a_message_is_lost(self) -> None:
        for size in 8 * KIB, 64 * KIB, 8 * KIB * KIB:
            words = "--keep-going", NEIGHBOURS, "die_while_writing", str(size)
            outcome = self.launch("-n", "2", *words)
            self.assert_fails(outcome, 137, r"^sideband: rank 1 on \S+ was killed by signal 9")
            self.assertEqual(outcome.lines, ["survived"])

    def test_idle_ranks_sleep_and_leave_nothing_when_killed(self) -> None:
        job = self.start("-n", "2", NEIGHBOURS, "idle")
        ranks = job.out.pids(2)

        def are_asleep() -> bool:
            before = [process_field(pid, "voluntary_ctxt_switches") for pid in ranks]
            time.sleep(0.6)
            after = [process_field(pid, "voluntary_ctxt_switches") for pid in ranks]
            return before == after and all(state_of(pid) == "S" for pid in ranks)

        wait_until(are_asleep)
        maps = [row for pid in ranks for row in Path(f"/proc/{pid}/maps").read_text().splitlines()]
        shared = {row.split(maxsplit=5)[5] for row in maps if row.split()[1] == "rw-s"}
        self.assertIn("/memfd:sideband-rings (deleted)", shared)
        for pid in *ranks, job.pid:
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: are_gone(ranks) and not any(self.runtime.iterdir()))
        self.assertEqual([path for path in shared if os.path.exists(path)], [])

    @unittest.skipIf(os.environ["IS_SANITIZED"], "a sanitizer takes memory of its own")
    def test_an_all_to_all_of_256_ranks_fits_in_a_gibibyte(self) -> None:
        # The kernel's share is known only for the whole machine, so two runs of this take turns.
        fcntl.flock(self.open(__file__, "r"), fcntl.LOCK_EX)
        before = kernel_memory()
        job = self.start("-n", "256", NEIGHBOURS, "all_to_all", "20", "256")
        total = KIB * sum(
            int(process_field(pid, "Pss", "smaps_rollup")) + int(process_field(pid, "VmPTE"))
            for pid in job.out.pids(256)
        )
        self.assertLess(total + kernel_memory() - before, KIB**3)


if __name__ == "__main__":
    unittest.main()
