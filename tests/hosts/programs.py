"""The programs that these tests run as ranks."""

from harness import BUILD

HOSTS_SCENARIO = BUILD / "tests/hosts/scenario"
REGISTRY_SCENARIO = BUILD / "tests/registry/scenario"
EVERYTHING = (HOSTS_SCENARIO, "everything")


def lines_of_everything(size: int) -> list[str]:
    return [f"output-canary {rank} of {size}" for rank in range(size)]
