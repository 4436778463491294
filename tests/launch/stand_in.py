"""Hosts that are only processes of this machine, started by a script in place of ssh."""

import os
import shlex
import signal
import unittest
from pathlib import Path
from typing import Any

from harness import Case, Process, Word, are_gone, wait_until

# Like ssh, it hands its words to a shell. A file `before-HOST` lets a test step in.
AGENT = """#!/bin/sh
here={directory}
host=$1
shift
echo $$ $(cut -d' ' -f4 /proc/$$/stat) >"$here/pid-$host"
test -e "$here/before-$host" && . "$here/before-$host"
mkdir -p "$here/hosts/$host"
cd /
exec env -i PATH="$PATH" STAND_IN="$host" SIDEBAND_RUNTIME_DIR="$here/hosts/$host" sh -c "exec $*"
"""


class OnHosts(Case):
    """Each `sideband run` gets the agent, and `placing` before its own words."""

    placing: tuple[str, ...] = ()

    def setUp(self) -> None:
        super().setUp()
        self.environment["SIDEBAND_INTERFACE_INCLUDE"] = "lo"
        script = AGENT.format(directory=shlex.quote(str(self.directory)))
        self.agent = self.write("agent", script, 0o755)

    def start(self, *words: Word, **options: Any) -> Process:
        agent = shlex.quote(str(self.agent))
        return super().start("--agent", agent, *self.placing, *words, **options)

    def before(self, host: str, script: str) -> None:
        self.write(f"before-{host}", script)

    def started(self) -> list[str]:
        return sorted(path.name.removeprefix("pid-") for path in self.directory.glob("pid-*"))

    def record(self, host: str) -> list[int]:
        """The agent's process id, which the daemon keeps, and its parent's."""
        path = self.directory / f"pid-{host}"
        text = wait_until(lambda: path.read_text() if path.exists() else "")
        return [int(word) for word in text.split()]

    def daemon(self, host: str) -> int:
        return self.record(host)[0]

    def silence(self, pid: int) -> None:
        """Stops a process, for no longer than the test."""
        handle = os.pidfd_open(pid)

        def release() -> None:
            try:
                signal.pidfd_send_signal(handle, signal.SIGCONT)
            except ProcessLookupError:
                pass
            os.close(handle)

        self.addCleanup(release)
        os.kill(pid, signal.SIGSTOP)

    def leftovers(self) -> list[Path]:
        return [*self.runtime.iterdir(), *self.directory.glob("hosts/*/*")]

    def assert_all_clear(self, *ranks: int) -> None:
        """That these, the daemons, their agents' keepers and their files all go."""
        records = [path.read_text().split() for path in self.directory.glob("pid-*")]
        wait_until(lambda: are_gone([*ranks, *(int(pid) for each in records for pid in each)]), 10)
        wait_until(lambda: not self.leftovers(), 10)


class Spread(OnHosts):
    """Mixed into a one-host case, it moves that case's ranks to hosts at each depth of a tree."""

    placing = ("-H", "a,b:2,localhost,c", "--fan-out", "1", "-n", "1")


def spread(case: type[Case], *fragments: str) -> unittest.TestSuite:
    """The tests of `case` whose names have these in them, or else all, run on several hosts."""
    mixed = type(case.__name__, (Spread, case), {})
    names = unittest.defaultTestLoader.getTestCaseNames(case)
    for fragment in fragments:
        assert any(fragment in name for name in names), fragment
    return unittest.TestSuite(
        mixed(name) for name in names if any(each in name for each in fragments or [""])
    )
