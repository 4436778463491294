"""Ranks that our launcher did not start, all on loopback."""

import os
import signal
import socket
import stat
import unittest
from collections.abc import Iterable

from harness import SCENARIO, Case, Outcome, Process, Word, wait_until
from programs import EVERYTHING, HOSTS_SCENARIO, REGISTRY_SCENARIO, lines_of_everything

OWN = "SIDEBAND_RANK={rank} SIDEBAND_SIZE={size}"
OPEN_MPI = "OMPI_COMM_WORLD_RANK={rank} OMPI_COMM_WORLD_SIZE={size}"
HYDRA = "PMI_RANK={rank} PMI_SIZE={size}"
SRUN = "SLURM_PROCID={rank} SLURM_STEP_NUM_TASKS={size}"
TORCH = "RANK={rank} WORLD_SIZE={size}"
TORCHRUN = TORCH + " LOCAL_WORLD_SIZE={size} TORCHELASTIC_RUN_ID=x"


def combined(processes: Iterable[Process]) -> Outcome:
    statuses, outs, errs = zip(*(process.finish() for process in processes))
    return Outcome(max(statuses, key=abs), "".join(outs), "".join(errs))


class Joining(Case):
    def setUp(self) -> None:
        super().setUp()
        self.environment.update(SIDEBAND_RENDEZVOUS="meet", SIDEBAND_INTERFACE_INCLUDE="lo")
        self.file = self.directory / "meet"

    def rank(self, rank: int, size: int, *words: Word, variables: str = OWN) -> Process:
        assignments = variables.format(rank=rank, size=size).split()
        return self.spawn("env", *assignments, *(words or EVERYTHING))

    def ranks(self, size: int, *words: Word, variables: str = OWN) -> list[Process]:
        """Rank 0 starts last."""
        started = [self.rank(n, size, *words, variables=variables) for n in reversed(range(size))]
        return started[::-1]

    def check(self, size: int, variables: str = OWN) -> None:
        outcome = combined(self.ranks(size, variables=variables))
        self.assert_lines(outcome, *lines_of_everything(size))

    def assert_all_fail(self, processes: Iterable[Process], pattern: str) -> None:
        for process in processes:
            self.assert_fails(process.finish(), 1, pattern)


class Variables(Joining):
    def test_each_launcher(self) -> None:
        for variables in OWN, OPEN_MPI, HYDRA, SRUN, TORCH, TORCHRUN:
            with self.subTest(variables):
                self.check(3, variables)
                self.assertEqual(list(self.directory.iterdir()), [self.runtime])

    def test_the_innermost_launcher_counts(self) -> None:
        step, lone_step = SRUN.format(rank=5, size=9), SRUN.format(rank=0, size=1)
        for inner, outer in [
            (OPEN_MPI, step),
            (HYDRA, step),
            (TORCHRUN, OPEN_MPI.format(rank=5, size=9)),
            (TORCH, lone_step),
            (SRUN, TORCH.format(rank=0, size=9)),
        ]:
            with self.subTest(inner):
                self.check(2, f"{inner} {outer}")

    def test_inherited_variables_make_no_job(self) -> None:
        for variables in [
            "SLURM_PROCID=0 SLURM_NTASKS=4",
            "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=1",
            "WORLD_SIZE=4",
            "SIDEBAND_SIZE=1 PMI_RANK=1 PMI_SIZE=4",
        ]:
            with self.subTest(variables):
                self.check(1, variables)
        self.environment.update(PMI_RANK="5", PMI_SIZE="9")
        self.assert_lines(self.launch("-n", "2", *EVERYTHING), *lines_of_everything(2))

    def test_bad_ones(self) -> None:
        self.assert_all_fail([self.rank(2, 2, variables=HYDRA)], "bad value '2' for PMI_RANK")
        self.assert_all_fail([self.rank(0, 2, variables="PMI_SIZE=two")], "'two' for PMI_SIZE")

    def test_no_rendezvous_says_what_to_set(self) -> None:
        del self.environment["SIDEBAND_RENDEZVOUS"]
        self.assert_all_fail(self.ranks(2, variables=TORCHRUN), "WORLD_SIZE.*SIDEBAND_RENDEZVOUS")
        self.check(1, TORCHRUN)


class Running(Joining):
    def test_what_a_launched_job_promises(self) -> None:
        for program, name, size in [
            (SCENARIO, "all_pairs", 16),
            (SCENARIO, "departures", 4),
            (SCENARIO, "wildcard", 3),
            (SCENARIO, "unknown_names", 2),
            (SCENARIO, "forks", 2),
            (REGISTRY_SCENARIO, "keys", 3),
            (REGISTRY_SCENARIO, "triggers", 4),
            (REGISTRY_SCENARIO, "on_demand", 5),
            (REGISTRY_SCENARIO, "collectives", 5),
        ]:
            with self.subTest(name):
                self.assert_lines(combined(self.ranks(size, program, name)))

    def test_the_head_serves_while_its_rank_computes(self) -> None:
        ranks = self.ranks(3, HOSTS_SCENARIO, "first_computes")
        self.assertEqual([each.out.line() for each in ranks[1:]], ["served"] * 2)
        self.write("go", "")
        self.assert_lines(combined(ranks), *lines_of_everything(3))

    def test_the_head_serves_after_its_rank_has_left(self) -> None:
        self.assert_lines(combined(self.ranks(3, HOSTS_SCENARIO, "first_leaves")), *["served"] * 2)

    def test_a_rank_dies(self) -> None:
        ranks = self.ranks(4, HOSTS_SCENARIO, "outlive_second")
        pids = [int(each.out.line()) for each in ranks]
        os.kill(pids[1], signal.SIGKILL)
        for survivor in ranks[0], *ranks[2:]:
            outcome = survivor.finish()
            self.assertEqual((outcome.status, outcome.out[:9], outcome.err), (0, "peer 1.1 ", ""))

    def test_rank_0_dies(self) -> None:
        ranks = self.ranks(3, HOSTS_SCENARIO, "wait_for_first")
        pids = [int(each.out.line()) for each in ranks]
        os.kill(pids[0], signal.SIGKILL)
        self.assert_all_fail(ranks[1:], r"^sideband: rank \d: .*peer")

    def test_what_needs_our_launcher_says_so(self) -> None:
        self.assert_all_fail(self.ranks(2, HOSTS_SCENARIO, "needs_launcher"), "`sideband run`")


class Meeting(Joining):
    def test_a_rank_never_comes(self) -> None:
        self.environment["SIDEBAND_RENDEZVOUS_TIMEOUT"] = "1s"
        early = self.rank(2, 4, "env", "SIDEBAND_RENDEZVOUS_TIMEOUT=1min", *EVERYTHING)
        self.assert_all_fail([self.rank(0, 4), early], "ranks 1, 3 did not come to meet within 1s")
        self.assertFalse(self.file.exists())
        self.assert_all_fail([self.rank(1, 2)], "rank 0 did not come to meet .*No such file")

    def test_ranks_that_disagree(self) -> None:
        self.assert_all_fail([self.rank(0, 2), self.rank(1, 3)], "rank 1 says that there are 3")
        twins = [self.rank(rank, 3) for rank in (0, 1, 1)]
        self.assert_all_fail(twins, "two processes say that they are rank 1")

    def test_a_rank_dies_while_waiting(self) -> None:
        self.environment["SIDEBAND_LOG"] = "launch=debug"
        for victim in 0, 1:
            ranks = [self.rank(rank, 3) for rank in (0, 1)]
            ranks[1].err.until("waiting for the other ranks")
            ranks.pop(victim).kill()
            self.assert_all_fail(ranks, f"rank {victim} was lost before the job began")

    def test_a_stale_file_is_private_and_harmless(self) -> None:
        old = self.rank(0, 5)
        wait_until(self.file.exists)
        old.discard()
        self.assertEqual(stat.S_IMODE(self.file.stat().st_mode), 0o600)
        stale = self.file.read_bytes()
        self.check(3)
        for contents in stale, b"":
            self.write("meet", os.fsdecode(contents), 0o644)
            self.check(3)

    def test_an_earlier_launch_that_still_waits_is_not_joined(self) -> None:
        self.environment["SIDEBAND_LOG"] = "launch=debug"
        old = self.rank(0, 2, variables=SRUN + " SLURM_STEP_ID=1")
        wait_until(self.file.exists)
        second = self.rank(1, 2, variables=SRUN + " SLURM_STEP_ID=2")
        second.err.until("another launch is meeting there")
        outcome = combined([self.rank(0, 2, variables=SRUN + " SLURM_STEP_ID=2"), second])
        self.assertEqual((outcome.status, outcome.lines), (0, lines_of_everything(2)))
        self.assertIsNone(old.poll())

    def test_runs_in_quick_succession(self) -> None:
        loop = ("sh", "-ec", 'for run in $(seq 10); do "$@"; done', "sh", *EVERYTHING)
        for _ in "by a file", "by a port":
            self.assert_lines(combined(self.ranks(3, *loop)), *lines_of_everything(3) * 10)
            self.use_port()

    def test_another_file_is_left_alone(self) -> None:
        self.write("meet", "precious")
        self.assert_all_fail([self.rank(0, 2)], "'meet'.*not a rendezvous file")
        self.assertEqual(self.file.read_text(), "precious")
        self.file.unlink()
        os.mkfifo(self.file, 0o600)
        self.assert_all_fail([self.rank(0, 2)], "meet is not a regular file")
        self.environment["SIDEBAND_RENDEZVOUS"] = "missing/meet"
        self.assert_all_fail([self.rank(0, 2)], "missing.*No such file")

    def use_port(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.environment["SIDEBAND_RENDEZVOUS"] = f"localhost:{probe.getsockname()[1]}"
        self.write("secret", os.urandom(16).hex(), 0o600)
        self.environment["SIDEBAND_SECRET_FILE"] = "secret"

    def test_a_port_needs_the_right_secret_in_a_private_file(self) -> None:
        self.use_port()
        self.write("other", "x" * 32, 0o600)
        self.write("short", "x", 0o600)
        self.write("public", "x" * 32, 0o644)
        first = self.rank(0, 2)
        for variable, pattern in [
            ("SECRET_FILE=other", "its secret is not ours"),
            ("SECRET_FILE=short", "16 bytes"),
            ("SECRET_FILE=public", "chmod 600"),
            ("SECRET_FILE=", "needs SIDEBAND_SECRET_FILE"),
            ("RENDEZVOUS=localhost:http", "expected HOST:PORT"),
        ]:
            self.assert_all_fail([self.rank(1, 2, variables=f"{OWN} SIDEBAND_{variable}")], pattern)
        self.assert_lines(combined([first, self.rank(1, 2)]), *lines_of_everything(2))


class OwnAllGather(Joining):
    def gathered(self, size: int) -> list[Process]:
        return [self.spawn(*EVERYTHING, str(rank), str(size)) for rank in range(size)]

    def test_it_needs_no_setting(self) -> None:
        del self.environment["SIDEBAND_RENDEZVOUS"]
        self.assert_lines(combined(self.gathered(4)), *lines_of_everything(4))

    def test_a_job_of_one(self) -> None:
        self.assert_lines(combined(self.gathered(1)), *lines_of_everything(1))

    def test_a_failure_reaches_every_rank(self) -> None:
        broken = self.spawn("env", "SIDEBAND_SECRET_FILE=missing", *EVERYTHING, "0", "2")
        self.assert_all_fail([self.spawn(*EVERYTHING, "1", "2"), broken], "missing: No such file")


if __name__ == "__main__":
    unittest.main()
