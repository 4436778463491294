"""Runs the soak's program as an ordinary user, and says what it must print."""

import os
import shutil
from pathlib import Path
from typing import Any

from harness import BUILD, SIDEBAND, Process, Word, process_field, wait_until
from stand_in import OnHosts

IS_ROOT = os.geteuid() == 0


def lines_of(rank: int, number: int) -> list[str]:
    """What a rank prints at the end of that round."""
    letter = chr(ord("a") + number % 26)
    return [f"{rank} {number} {letter * (size + number % 7)}" for size in (0, 10, 500, 5000)]


def processes() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def unused_id() -> int:
    """Tests that run side by side begin at different ids."""
    taken = {process_field(pid, "Uid") for pid in processes()}
    return next(n for n in range(40_000 + os.getpid() % 20_000, 65_000) if str(n) not in taken)


class Unprivileged(OnHosts):
    """Under root, all that it starts has an id of its own, and copies of the programs to run."""

    def setUp(self) -> None:
        super().setUp()
        self.user = unused_id() if IS_ROOT else os.geteuid()
        self.sideband = Path(shutil.copy(SIDEBAND, self.directory))
        self.soaker = Path(shutil.copy(BUILD / "tests/soak/soaker", self.directory))
        self.environment["PATH"] = "/usr/bin:/bin"
        self.hand_over(self.directory, self.runtime, self.agent, self.sideband, self.soaker)

    def hand_over(self, *paths: Path) -> None:
        for path in paths:
            os.chown(path, self.user, -1)

    def spawn(self, *words: Word, **options: Any) -> Process:
        if IS_ROOT:
            options.update(user=self.user, group=self.user, extra_groups=[])
        program = self.sideband if words[0] == SIDEBAND else words[0]
        return super().spawn(program, *words[1:], **options)

    def assert_nothing_left(self) -> None:
        """All that it starts has the test's directory in its environment."""

        def is_ours(pid: int) -> bool:
            try:
                return bytes(self.directory) in Path(f"/proc/{pid}/environ").read_bytes()
            except OSError:
                return False

        wait_until(lambda: not any(map(is_ours, processes())), 10)
        wait_until(lambda: not self.leftovers(), 10)
