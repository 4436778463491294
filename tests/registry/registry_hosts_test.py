"""The registry's tests, with their ranks moved to several hosts."""

import unittest

import registry_jobs_test
from stand_in import OnHosts, spread


class Copies(OnHosts):
    def test_each_host_has_one_copy_of_a_large_fence(self) -> None:
        self.assert_lines(
            self.launch("-H", "a:2,localhost:2,b:3", registry_jobs_test.SCENARIO, "shared_copy")
        )
        self.assertEqual(self.leftovers(), [])

    def test_a_job_that_is_all_on_another_host(self) -> None:
        self.assert_lines(self.launch("-H", "a:5", registry_jobs_test.SCENARIO, "collectives"))


def load_tests(_: object, own: unittest.TestSuite, __: object) -> unittest.TestSuite:
    own.addTests(
        [
            spread(registry_jobs_test.Registry, "operations", "triggers"),
            spread(registry_jobs_test.Modex, "overwrites", "no_fence", "owners", "another_job"),
            spread(
                registry_jobs_test.Collectives,
                "subsets",
                "misuse",
                "before_the_fence",
                "killed",
                "timeout",
                "status",
            ),
        ]
    )
    return own


if __name__ == "__main__":
    unittest.main()
