"""Jobs that Open MPI, Hydra or a script starts on several hosts."""

import os
import re
import time

from harness import Outcome, Process, Word, wait_until
from lab_case import IPV4, LabCase, main
from programs import EVERYTHING, HOSTS_SCENARIO

MPIRUN = ("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none")
HYDRA = ("mpiexec.hydra",)


class OtherLaunchers(LabCase):
    names = ("front", "a", "b")

    def use_port(self, place: str) -> None:
        secret = self.write("secret", os.urandom(16).hex(), 0o600)
        self.environment.update(SIDEBAND_RENDEZVOUS=place, SIDEBAND_SECRET_FILE=str(secret))

    def test_on_one_host_with_only_loopback(self) -> None:
        for launcher, variable in (MPIRUN, "OMPI_COMM_WORLD_SIZE"), (HYDRA, "PMI_SIZE"):
            words: tuple[Word, ...] = (*launcher, "-n", "3", *EVERYTHING)
            self.assertRegex(self.spawn(*words).finish().err, variable + ".*SIDEBAND_RENDEZVOUS")
            job = self.spawn("env", "SIDEBAND_RENDEZVOUS=meet", *words)
            self.assert_everything_worked(job.finish(), 3)

    def test_open_mpi_by_a_file(self) -> None:
        self.connect()
        job = self.spawn(*MPIRUN, "-H", "a:2,b:2", "-x", "SIDEBAND_RENDEZVOUS=meet", *EVERYTHING)
        outcome = job.finish()
        # mpirun says this when it loses a harmless race with its own agent.
        ours = re.sub(r".* plm:rsh: Warning: setpgid.*\n", "", outcome.err)
        self.assert_everything_worked(outcome._replace(err=ours), 4)

    def test_hydra_by_a_name_and_port(self) -> None:
        self.connect()
        self.use_port("a:29400")
        job = self.spawn(*HYDRA, "-hosts", "a:2,b:2", "-n", "4", *EVERYTHING)
        self.assert_everything_worked(job.finish(), 4)

    def start_ranks(self, hosts: str, *words: Word) -> list[Process]:
        """As torchrun would, one on each of `hosts`."""
        size = f"WORLD_SIZE={len(hosts)}"
        return [
            self.spawn("env", "TORCHELASTIC_RUN_ID=none", f"RANK={rank}", size, *words, on=host)
            for rank, host in enumerate(hosts)
        ]

    def check_everything(self, hosts: str) -> None:
        for rank, process in enumerate(self.start_ranks(hosts, *EVERYTHING)):
            self.assertEqual(
                process.finish(), Outcome(0, f"output-canary {rank} of {len(hosts)}\n")
            )

    def test_a_job_on_one_host_listens_only_on_loopback(self) -> None:
        self.lab.connect("eth0", IPV4 + "/24")
        self.environment["SIDEBAND_RENDEZVOUS"] = "meet"
        for rank in self.start_ranks("aa", HOSTS_SCENARIO, "wait_for_first"):
            rank.out.line()
        rows = self.lab["a"].run("ss", "--no-header", "--listening", "--tcp", "--numeric")
        self.assertEqual({row.split()[3].split(":")[0] for row in rows.splitlines()}, {"127.0.0.1"})

    def test_an_ipv6_literal(self) -> None:
        self.connect()
        self.use_port("[fd77::2]:29400")
        self.check_everything("abb")

    def test_a_name_that_means_loopback_on_its_own_host(self) -> None:
        self.connect()
        self.lab["a"].run("mount", "--bind", self.write("hosts", "127.0.1.1 a\n"), "/etc/hosts")
        self.use_port("a:29400")
        self.check_everything("aab")

    def test_a_stale_file_that_names_a_silent_host(self) -> None:
        self.connect()
        self.environment["SIDEBAND_RENDEZVOUS"] = "meet"
        old = self.spawn("env", "SIDEBAND_RANK=0", "SIDEBAND_SIZE=2", *EVERYTHING)
        wait_until((self.directory / "meet").exists)
        self.cut_off("front")
        old.kill()
        self.check_everything("bab")

    def test_silence_is_noticed_on_both_sides_and_computing_is_not_silence(self) -> None:
        self.connect()
        self.environment.update(SIDEBAND_RENDEZVOUS="meet", SIDEBAND_RENDEZVOUS_TIMEOUT="2s")
        busy = self.start_ranks("aab", HOSTS_SCENARIO, "first_computes")
        self.assertEqual([rank.out.line() for rank in busy[1:]], ["served"] * 2)
        time.sleep(2.5)
        self.write("go", "")
        self.assertEqual([rank.finish().status for rank in busy], [0] * 3)

        ranks = self.start_ranks("aba", HOSTS_SCENARIO, "outlive_second")
        for rank in ranks:
            rank.out.line()
        self.cut_off("b")
        for survivor in ranks[0], ranks[2]:
            self.assertEqual(survivor.finish(), Outcome(0, "peer 1.1 has been silent for 2s\n"))
        self.assert_fails(ranks[1].finish(), 1, "has gone silent")


if __name__ == "__main__":
    main()
