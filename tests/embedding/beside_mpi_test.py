"""The side channel of a program that Open MPI starts, on a host that has only loopback."""

from harness import BUILD
from lab_case import LabCase, main

MPIRUN = ("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none")
ON_THIS_HOST = ("--mca", "pml", "ob1", "--mca", "btl", "self,vader")


class BesideMpi(LabCase):
    names = ("front",)

    def test_ranks_answer_while_they_are_blocked_in_mpi(self) -> None:
        job = self.spawn(*MPIRUN, *ON_THIS_HOST, "-n", "3", BUILD / "examples/beside_mpi")
        status, out, err = job.finish()
        expected = "rank 1 waits in MPI_Barrier\nrank 2 waits in MPI_Barrier\n"
        self.assertEqual((status, out), (0, expected), err)


if __name__ == "__main__":
    main()
