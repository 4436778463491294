"""What the tests of recovery share."""

import shlex
from pathlib import Path

from harness import BUILD, SIDEBAND, Outcome, Process, Word, wait_until
from stand_in import OnHosts

PROGRAM = BUILD / "tests/cr/recovery/scenario"
SKIPPED = 77


class Recovering(OnHosts):
    """Jobs here keep their snapshots in `saved`, and end only once they have been let go."""

    def setUp(self) -> None:
        super().setUp()
        self.saved = self.directory / "saved"

    def let_go(self) -> None:
        self.write("go", "")

    def hold(self) -> None:
        for name in "go", "rank-*", "pid-*":
            for path in self.directory.glob(name):
                path.unlink()

    def ranks(self, count: int) -> list[int]:
        """Their process ids, once they have announced them."""

        def read(path: Path) -> str:
            text = path.read_text() if path.exists() else ""
            return text if text.endswith("\n") else ""

        paths = [self.directory / f"rank-{rank}" for rank in range(count)]
        return [int(wait_until(lambda: read(path))) for path in paths]

    def newest(self) -> int:
        return max((int(path.name[-6:]) for path in self.saved.glob("snapshot-*")), default=0)

    def restart(self, *words: Word) -> Process:
        agent = shlex.quote(str(self.agent))
        return self.spawn(SIDEBAND, "restart", self.saved, "--agent", agent, *words)

    def undisturbed(self, *words: Word) -> Outcome:
        self.let_go()
        outcome = self.launch(*words)
        self.assertEqual((outcome.status, outcome.err), (0, ""))
        self.hold()
        return outcome

    def output(self, folder: str) -> dict[str, bytes]:
        top = self.directory / folder
        return {str(at.relative_to(top)): at.read_bytes() for at in top.rglob("*") if at.is_file()}

    def damage(self, path: Path) -> None:
        contents = bytearray(path.read_bytes())
        contents[-1] ^= 1
        path.write_bytes(contents)
