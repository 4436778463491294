"""What the tests on namespace hosts share."""

import sys
import unittest
from pathlib import Path
from typing import Any

import lab
import servers
from harness import BUILD, Case, Outcome, Process, Word, wait_until
from programs import lines_of_everything

IPV4 = "10.77.0.{}"
IPV6 = "fd77::{}"
SKIPPED = 77


def nft_table(family: str, hook: str, rules: str) -> str:
    return f"table {family} lab {{ chain c {{ type filter hook {hook} priority 0; {rules}; }}; }}"


class LabCase(Case):
    """Gives each test new hosts. Commands run on the first, which has no sshd."""

    names: tuple[str, ...] = ("front", "a", "b", "c", "d")
    residents: tuple[str, ...] = ()  # Processes that the servers keep.

    def setUp(self) -> None:
        super().setUp()
        servers.configure_ssh()
        del self.environment["SIDEBAND_RUNTIME_DIR"]
        self.lab = lab.Lab(self.names, [BUILD, Path(sys.base_prefix)])
        self.addCleanup(self.lab.close)

    def connect(self) -> None:
        """One network with both protocols, names that resolve, and sshd."""
        self.lab.connect("eth0", IPV4 + "/24", IPV6 + "/64")
        self.lab.publish_names(IPV4)
        self.start_sshd()

    def start_sshd(self) -> None:
        self.logs = {name: servers.start_sshd(self.lab[name]) for name in self.names[1:]}

    def spawn(self, *words: Word, on: str = "front", **options: Any) -> Process:
        entering = (*self.lab[on].enter, "env", "--chdir", str(self.directory))
        return super().spawn(*entering, *words, **options)

    def assert_everything_worked(self, outcome: Outcome, size: int) -> None:
        self.assert_lines(outcome, *lines_of_everything(size))

    def assert_clean(self, *names: str) -> None:
        """That no process and no file is left on these hosts, or on any."""

        def leftovers() -> list[str]:
            hosts = [self.lab[name] for name in names or self.names]
            found = ((host.name, each) for host in hosts for each in host.leftovers())
            return [f"{name}: {each}" for name, each in found if each not in self.residents]

        try:
            wait_until(lambda: not leftovers(), 20)
        except AssertionError:
            self.assertEqual(leftovers(), [])

    def filter_packets(self, rules: str) -> None:
        """Applies nftables rules at the switch, until the test ends."""
        lab.run("nft", nft_table("bridge", "forward", rules))
        self.addCleanup(self.heal)

    def heal(self) -> None:
        lab.run("nft", "flush ruleset")

    def cut_off(self, name: str) -> None:
        """Drops all that the host sends or is sent, with no word to either side."""
        self.filter_packets(f'iifname "{name}-*" drop; oifname "{name}-*" drop')


def main() -> None:
    if obstacle := lab.obstacle():
        print(f"skipped: {obstacle}")
        sys.exit(SKIPPED)
    lab.isolate()
    unittest.main()
