"""The command lines that people wrote for mpiexec, mpirun and torchrun."""

import socket
import unittest

from harness import BUILD, SIDEBAND, Case, Outcome, Word, shell, wait_until
from stand_in import OnHosts

MPIEXEC = BUILD / "tools/sideband-mpiexec"


class Spellings(Case):
    def mpiexec(self, *words: Word) -> Outcome:
        return self.spawn(MPIEXEC, *words).finish()

    def hosts(self, line: str) -> str:
        """Each rank's host, in order."""
        outcome = self.mpiexec("--dry-run", *line.split())
        self.assertEqual((outcome.status, outcome.err), (0, ""))
        return "".join(row.split()[3].rstrip(":") for row in outcome.out.splitlines())

    def test_counts_variables_and_labels(self) -> None:
        self.write("inner/file", "")
        show = shell('echo "$A" $B $OMPI_MCA_btl ${PWD##*/}')
        common = "-wdir", "inner", "-genv", "A", "-l x=y", "-genv", "B=2", "--mca", "btl", "self"
        starts: list[list[Word]] = [[SIDEBAND, "run"], [MPIEXEC]]
        for start in starts:
            for words in ("-np", "2", "-l"), ("--np=2", "--tag-output", "--oversubscribe"):
                outcome = self.spawn(*start, *words, *common, *show).finish()
                self.assert_lines(outcome, "[0] -l x=y 2 self inner", "[1] -l x=y 2 self inner")

    def test_hosts(self) -> None:
        self.write("machines", "a:2\nb:1\n")
        for option in "-f", "-machinefile", "--machinefile", "-hostfile":
            self.assertEqual(self.hosts(f"{option} machines true"), "aab")
        for option in "--host", "-host", "-hosts", "-H":
            self.assertEqual(self.hosts(f"{option} a,b:2 true"), "abb")
        self.assertEqual(self.hosts("-hosts a,b -ppn 2 true"), "aabb")
        self.assertEqual(self.hosts("-hosts a,b -ppn 2 -n 7 true"), "aabbaab")

    def test_hosts_of_several_programs(self) -> None:
        self.assertEqual(self.hosts("-host a,b:3 x : -n 3 y"), "abbb")
        self.assertEqual(self.hosts("-host a x : -n 2 -host b y : -host a z"), "abba")
        self.assertEqual(self.hosts("-ppn 1 -n 3 -host a,b x : -host c y"), "abac")

    def test_going_round_heeds_max_slots(self) -> None:
        self.write("machines", "localhost slots=1 max_slots=1\n")
        outcome = self.mpiexec("-f", "machines", "-ppn", "1", "-n", "2", "true")
        self.assert_fails(outcome, 1, "2 ranks do not fit: max_slots leaves room for 1")

    def test_several_programs(self) -> None:
        self.write("inner/file", "")
        show = shell("echo $0 $PMI_RANK/$PMI_SIZE $ALL ${OWN-none} $(ls -d file 2>/dev/null)")
        first = "-genv", "ALL", "g", "-n", "2", "-env", "OWN", "o", *show, "first"
        outcome = self.mpiexec(*first, ":", "-wdir", "inner", *show, "second")
        self.assert_lines(outcome, "first 0/3 g o", "first 1/3 g o", "second 2/3 g none file")

    def test_path(self) -> None:
        self.write("inner/tool", "#!/bin/sh\necho found\n", 0o755)
        self.assert_lines(self.mpiexec("-path", self.directory / "inner", "tool"), "found")

    def test_the_program_keeps_its_words(self) -> None:
        self.assert_lines(self.launch("echo", "-np", "2", ":", "-l"), "-np 2 : -l")
        self.assert_lines(self.mpiexec("echo", "-np", "2", "-l"), "-np 2 -l")

    def test_mistakes(self) -> None:
        for line, cause in {
            "-genv A": "-genv lacks a value",
            "-np": "-np lacks a value",
            "-np many true": "bad value 'many'",
            "true : -n 2": "each side of a ':' needs a program",
            "true : -n x true": "bad value 'x'",
            "--soft true": "--soft",
            "": "give either a program",
        }.items():
            self.assert_fails(self.mpiexec(*line.split()), 2, cause)

    def test_a_restart_keeps_them(self) -> None:
        script = shell('echo $RANK ${PMI_FD-none}; exec "$0" 64 2000000000')
        saving = "--checkpoint-dir", "ck", "--checkpoint-every", "50ms"
        job = self.start(*saving, "--torch-env", "--no-mpi", *script, BUILD / "examples/heat")
        wait_until(lambda: list(self.directory.glob("ck/snapshot-*[0-9]/manifest.json")))
        job.terminate()
        self.assertEqual(job.finish().status, 75)
        self.assertEqual(self.spawn(SIDEBAND, "restart", "ck").out.line(), "0 none")


class OnSeveralHosts(OnHosts):
    def test_each_program_runs_on_its_host(self) -> None:
        show = shell("echo $PMI_RANK $STAND_IN")
        parts = "-host", "a", *show, ":", "-host", "b", *show, ":", "-host", "a", *show
        outcome = self.spawn(MPIEXEC, "--agent", self.agent, *parts).finish()
        self.assert_lines(outcome, "0 a", "1 b", "2 a")

    def test_torch_variables(self) -> None:
        for name in "OMP_NUM_THREADS", "MASTER_ADDR", "MASTER_PORT":
            self.environment.pop(name, None)
        show = shell(
            "echo $RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE $GROUP_RANK/$GROUP_WORLD_SIZE"
            " $MASTER_ADDR:$MASTER_PORT ${OMP_NUM_THREADS-any}"
        )
        self.assert_lines(
            self.launch("--torch-env", "-H", "a:2,localhost", *show),
            "0/3 0/2 0/2 a:29500 1",
            "1/3 1/2 0/2 a:29500 1",
            "2/3 0/1 1/2 a:29500 any",
        )
        outcome = self.launch("--torch-env", "-H", "localhost,a", *shell("echo $MASTER_ADDR"))
        self.assert_lines(outcome, *[socket.gethostname()] * 2)
        self.environment["MASTER_PORT"] = "4000"
        self.assert_lines(self.launch("--torch-env", *show), "0/1 0/1 0/1 127.0.0.1:4000 any")


if __name__ == "__main__":
    unittest.main()
