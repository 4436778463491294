"""Real MPI programs, on one host and on stand-ins for several."""

import re
import unittest
from pathlib import Path

import mpis
from harness import BUILD, SCENARIO, SIDEBAND, Case, shell
from mpis import MPIS, NETPIPE, SYSTEM_PYTHON, scenario, world
from stand_in import OnHosts

# HPCC takes its input by line, and ignores what follows the values.
HPCC_INPUT = """\
HPLinpack benchmark input file
for a small problem
HPL.out
8 device
1 problem
200 its size
1 block size
40
0 row-major mapping
1 grid
2 rows
2 columns
16.0 threshold
1 panel factorisation
2
1 stopping criterion
4
1 panel count
2
1 recursive factorisation
1
1 broadcast
1
1 depth
1
2 swap
64 its threshold
0 L1 transposed
0 U transposed
1 equilibration
8 alignment
##### a line that is ignored
0 more sizes for PTRANS
200
0 more block sizes
40
"""


class Programs(Case):
    here = (4, 4, 4, 4)

    def setUp(self) -> None:
        super().setUp()
        self.environment.update(mpis.variables())

    def test_a_world_behind_a_script(self) -> None:
        for mpi in MPIS:
            wrapper = shell('exec 3>/dev/null; "$0" world; true')
            self.assert_lines(self.launch("-n", "4", *wrapper, scenario(mpi)), *world(*self.here))

    def test_abort_gives_the_status(self) -> None:
        for mpi in MPIS:
            outcome = self.launch("-n", "4", scenario(mpi), "abort", "42")
            self.assert_fails(outcome, 42, "rank 3 on .* called MPI_Abort with code 42")

    def test_names(self) -> None:
        for mpi in MPIS:
            outcome = self.launch("-n", "4", scenario(mpi), "names")
            self.assert_lines(outcome, *["port-7, then nothing"] * 4)

    def test_spawn(self) -> None:
        # Debian's MPICH is built with a device that cannot spawn, under any launcher.
        program = scenario("openmpi")
        outcome = self.launch("-n", "2", program, "spawn", program, "child", "a child")
        children = (f"a child {rank} met 2" for rank in range(3))
        self.assert_lines(outcome, "parent 0 met 3", "parent 1 met 3", *children)

    def test_netpipe_checks_its_messages(self) -> None:
        for mpi in MPIS:
            outcome = self.launch("-n", "2", NETPIPE[mpi], "-i", "-n", "2", "-u", "100000")
            self.assertEqual(outcome.status, 0, outcome.err)
            self.assertGreater(outcome.err.count("Integrity check passed"), 20, outcome.err)

    def test_mpi4py(self) -> None:
        script = "from mpi4py import MPI; print(MPI.COMM_WORLD.allgather(MPI.COMM_WORLD.rank))"
        outcome = self.launch("-n", "4", SYSTEM_PYTHON, "-c", script)
        self.assert_lines(outcome, *["[0, 1, 2, 3]"] * 4)

    def test_hpcc_passes_its_checks(self) -> None:
        self.write("hpccinf.txt", HPCC_INPUT)
        self.assert_lines(self.launch("-n", "4", "hpcc"))
        report = (self.directory / "hpccoutf.txt").read_text()
        self.assertLessEqual({"Success=1", "CommWorldProcs=4"}, set(report.splitlines()))
        self.assertEqual(re.findall(r"(\d+) tests completed and failed", report), ["0", "0"])


class ProgramsOnHosts(OnHosts, Programs):
    placing: tuple[str, ...] = ("-H", "a:2,localhost,b", "--map-by", "node", "--fan-out", "1")
    here = (2, 1, 1, 2)

    def test_a_wait_for_an_unrelated_job_ends_when_that_does(self) -> None:
        self.placing = "-H", "a,b"
        self.environment["CHILD"] = f"exec {scenario('openmpi')} guest"
        host = shell('"$0" abandons_child; exec "$1" host')
        outcome = self.launch("-n", "1", *host, SCENARIO, scenario("openmpi"))
        self.assertRegex(outcome.err, "MPI_Comm_disconnect")
        self.assertNotEqual(outcome.status, 0)

    def test_direct_modex(self) -> None:
        on_demand = "--mca", "pmix_base_async_modex", "1", "--mca", "pmix_base_collect_data", "0"
        outcome = self.launch(*on_demand, scenario("openmpi"), "world")
        self.assert_lines(outcome, *world(*self.here))


class OnOneHost(Case):
    def setUp(self) -> None:
        super().setUp()
        self.environment.update(mpis.variables())

    def test_several_programs(self) -> None:
        for mpi in MPIS:
            words = scenario(mpi), "world"
            job = self.spawn(BUILD / "tools/sideband-mpiexec", *words, ":", *words)
            first, second = world(2, 2)
            self.assert_lines(job.finish(), first, second.replace("program 0", "program 1"))

    def test_a_rank_that_leaves_without_finalizing(self) -> None:
        outcome = self.launch("-n", "2", scenario("openmpi"), "exit", "0")
        self.assert_fails(outcome, 1, "rank 1 on .* exited without calling MPI_Finalize")

    def test_shared_memory_goes_after_an_abort(self) -> None:
        folder = self.directory / "shm"
        folder.mkdir()
        words: tuple[str | Path, ...] = "--mca", "btl_vader_backing_directory", folder
        self.assertEqual(
            self.launch("-n", "2", *words, scenario("openmpi"), "abort", "3").status, 3
        )
        self.assertEqual(list(folder.iterdir()), [])

    def test_a_program_that_uses_both_libraries(self) -> None:
        script = f"""
import subprocess
from mpi4py import MPI
MPI.COMM_WORLD.barrier()
subprocess.run([{str(BUILD / "examples/ring")!r}], check=True)
MPI.COMM_WORLD.barrier()"""
        self.assert_lines(self.launch("-n", "3", SYSTEM_PYTHON, "-c", script), "3 hops")

    def test_launchers_inside_a_rank(self) -> None:
        for mpi, *launcher in (
            ("openmpi", str(SIDEBAND), "run"),
            ("openmpi", "mpirun.openmpi", "--allow-run-as-root", "--oversubscribe"),
            ("mpich", "mpiexec.hydra", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"),
        ):
            outcome = self.launch(*launcher, "-n", "3", scenario(mpi), "world")
            self.assert_lines(outcome, *world(3, 3, 3))

    def test_independent_programs_inside_a_rank(self) -> None:
        for mpi in MPIS:
            outcome = self.launch("-n", "2", SIDEBAND, "run", "--no-mpi", scenario(mpi), "world")
            self.assertEqual([each[:11] for each in outcome.lines], ["rank 0 of 1"] * 2, outcome)

    def test_inside_a_rank_of_mpirun(self) -> None:
        outer = "mpirun.openmpi", "--allow-run-as-root", "-n", "1"
        job = self.spawn(*outer, SIDEBAND, "run", "-n", "3", scenario("openmpi"), "world")
        self.assert_lines(job.finish(), *world(3, 3, 3))


if __name__ == "__main__":
    mpis.skip_unless_installed()
    unittest.main()
