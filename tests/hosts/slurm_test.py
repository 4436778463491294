"""A real Slurm of two nodes, with two CPUs each and no sshd."""

import os
import shlex
import signal

import servers
from harness import SIDEBAND, SLEEPER, Outcome, Process, Word, are_gone, shell, wait_until
from lab_case import IPV4, LabCase, main
from programs import EVERYTHING, lines_of_everything


class SlurmCase(LabCase):
    names = ("front", "n1", "n2")
    residents = ("slurmscriptd",)

    def setUp(self) -> None:
        super().setUp()
        self.lab.connect("eth0", IPV4 + "/24")
        self.lab.publish_names(IPV4)
        nodes = [self.lab["n1"], self.lab["n2"]]
        self.environment.update(servers.start_slurm(self.lab["front"], nodes))

    def allocate(self, *words: Word, tasks: int = 4) -> Process:
        return self.spawn("salloc", "--quiet", "--nodes=2", f"--ntasks={tasks}", *words)

    def batch(self, *words: Word) -> list[str]:
        """Gives the lines that a script of this one command prints."""
        command = shlex.join(map(str, words)) + "; echo status $?"
        options = ("--nodes=2", "--ntasks=4", "--output=out", f"--wrap={command}")
        self.assertEqual(self.spawn("sbatch", *options).finish().status, 0)
        out = self.directory / "out"
        wait_until(lambda: out.exists() and "status " in out.read_text())
        return sorted(out.read_text().splitlines())


class Launching(SlurmCase):
    def test_hosts_and_slots_are_picked_up_unasked(self) -> None:
        job = self.allocate(SIDEBAND, "run", *shell("echo $SIDEBAND_RANK $(hostname)"), tasks=3)
        self.assert_lines(job.finish(), "0 n1", "1 n1", "2 n2")
        self.assert_everything_worked(self.allocate(SIDEBAND, "run", *EVERYTHING).finish(), 4)
        self.assert_clean()

    def test_from_a_batch_script(self) -> None:
        lines = self.batch(SIDEBAND, "run", *EVERYTHING)
        self.assertEqual(lines, [*lines_of_everything(4), "status 0"])

    def test_input(self) -> None:
        job = self.allocate(SIDEBAND, "run", "--stdin", "3", "cat")
        self.assert_lines(job.finish(b"typed\n"), "typed")

    def test_a_failure(self) -> None:
        script = shell("test $SIDEBAND_RANK = 3 && exit 7; sleep 600")
        outcome = self.allocate(SIDEBAND, "run", *script).finish()
        self.assertEqual(outcome, Outcome(7, "", "sideband: rank 3 on n2 exited with status 7\n"))
        self.assert_clean()

    def test_a_killed_launcher_leaves_nothing(self) -> None:
        job = self.allocate(
            *shell('"$@" & echo $! >launcher; wait; read end'), "sh", SIDEBAND, "run", *SLEEPER
        )
        ranks = job.out.pids(4)
        os.kill(int((self.directory / "launcher").read_text()), signal.SIGKILL)
        wait_until(lambda: are_gone(ranks))
        self.assert_clean("n1", "n2")


class Joining(SlurmCase):
    def test_srun(self) -> None:
        srun = ("srun", "--nodes=2", "--ntasks=4", *EVERYTHING)
        self.assert_fails(self.spawn(*srun).finish(), 1, "SLURM_STEP_NUM_TASKS.*_RENDEZVOUS")
        self.environment["SIDEBAND_RENDEZVOUS"] = "meet"
        self.assert_everything_worked(self.spawn(*srun).finish(), 4)
        self.assert_clean()

    def test_a_batch_script_is_not_a_rank(self) -> None:
        self.assertEqual(self.batch(*EVERYTHING), [*lines_of_everything(1), "status 0"])


if __name__ == "__main__":
    main()
