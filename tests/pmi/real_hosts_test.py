"""MPI programs on hosts with names and networks of their own, reached through ssh."""

import mpis
from lab_case import LabCase, main
from mpis import MPIS, scenario, world


class RealHosts(LabCase):
    names = ("front", "a", "b")

    def test_both_mpis(self) -> None:
        self.connect()
        self.environment.update(mpis.variables("eth0", "self,tcp"))
        for mpi in MPIS:
            outcome = self.launch("--host", "a:2,b", scenario(mpi), "abort", "5")
            self.assertEqual(outcome.lines, world(2, 2, 1))
            self.assert_fails(outcome, 5, "rank 2 on b called MPI_Abort with code 5")
        # Over TCP, Debian's MPICH often hangs in MPI_Finalize, as it does under Hydra.
        outcome = self.launch("--host", "a:2,b", scenario("openmpi"), "world")
        self.assert_lines(outcome, *world(2, 2, 1))
        self.assert_clean()


if __name__ == "__main__":
    mpis.skip_unless_installed()
    main()
