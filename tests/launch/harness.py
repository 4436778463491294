"""What the launcher's tests share. They find the programs through $BUILD_DIR."""

import os
import select
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from typing import IO, Any, Callable, NamedTuple, Optional, TypeVar, Union

BUILD = Path(os.environ["BUILD_DIR"])
SIDEBAND = BUILD / "tools/sideband"
SCENARIO = BUILD / "tests/launch/scenario"

# Only a test that is about to fail waits this long.
PATIENCE = 150.0  # Only a hang takes this long, even unoptimised and beside other tests.

# The status of a command that died of Ctrl-C, which a shell gives as 130.
INTERRUPTED = -signal.SIGINT

# Under nohup or in the background these are ignored, which the programs under test would inherit.
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.default_int_handler)

T = TypeVar("T")
Word = Union[str, bytes, Path]


def shell(script: str) -> list[str]:
    return ["sh", "-c", script]


def python(script: str) -> list[str]:
    return [sys.executable, "-IS", "-c", "import os, signal, sys, time\n" + script]


# Each of these first prints its process id. The second then names each signal that it gets.
SLEEPER = shell("echo $$; exec sleep 600")
LISTENER = python(
    """
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
os.write(1, b"%d\\n" % os.getpid())
while True:
    got = signal.sigwait(signal.valid_signals() - {signal.SIGCONT})
    os.write(1, f"{os.environ['SIDEBAND_RANK']} {got.name}\\n".encode())
"""
)


def wait_until(condition: Callable[[], Optional[T]], limit: float = PATIENCE) -> T:
    """Gives the first value that is true."""
    deadline = time.monotonic() + limit
    while True:
        is_late = time.monotonic() > deadline
        if value := condition():
            return value
        if is_late:
            raise AssertionError(f"it did not happen within {limit} s")
        time.sleep(0.005)


def process_field(pid: int, name: str, file: str = "status") -> str:
    """The first word of a field of /proc/PID/FILE, or nothing if the process has gone."""
    try:
        return Path(f"/proc/{pid}/{file}").read_text().split(f"\n{name}:")[1].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return ""


def state_of(pid: int) -> str:
    return process_field(pid, "State")


def are_gone(pids: list[int]) -> bool:
    return all(state_of(pid) in ("", "Z") for pid in pids)


def parent_of(pid: int) -> int:
    return int(process_field(pid, "PPid"))


def wait_until_blocked(pid: int) -> None:
    """Until a process that writes without end has got no further for a while."""

    def is_blocked() -> bool:
        before = process_field(pid, "wchar", "io")
        time.sleep(0.2)
        return state_of(pid) == "S" and process_field(pid, "wchar", "io") == before

    wait_until(is_blocked)


class Reader:
    """Reads a descriptor, and fails instead of waiting for ever."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.unread = b""

    def until(self, mark: str) -> str:
        """Takes all up to the mark, and gives what came before it."""
        while mark.encode() not in self.unread:
            is_ready = select.select([self.descriptor], [], [], PATIENCE)[0]
            more = os.read(self.descriptor, 65536) if is_ready else b""
            if not more:
                raise AssertionError(f"no {mark!r} came after {self.unread[-2000:]!r}")
            self.unread += more
        before, _, self.unread = self.unread.partition(mark.encode())
        return before.decode()

    def line(self) -> str:
        return self.until("\n").rstrip("\r")

    def lines(self, count: int) -> list[str]:
        """Sorted, since ranks speak in any order."""
        return sorted(self.line() for _ in range(count))

    def pids(self, count: int) -> list[int]:
        return [int(line) for line in self.lines(count)]


class Outcome(NamedTuple):
    status: int
    out: str = ""
    err: str = ""

    @property
    def lines(self) -> list[str]:
        return sorted(self.out.splitlines())


class Process(subprocess.Popen[bytes]):
    def __init__(self, words: tuple[Word, ...], **options: Any) -> None:
        for stream in "stdin", "stdout", "stderr":
            options.setdefault(stream, subprocess.PIPE)
        super().__init__(words, **options)
        self.out = Reader(self.stdout.fileno() if self.stdout else -1)
        self.err = Reader(self.stderr.fileno() if self.stderr else -1)

    def tell(self, text: str) -> None:
        assert self.stdin
        os.write(self.stdin.fileno(), text.encode())

    def finish(self, data: Optional[bytes] = None) -> Outcome:
        """Ends its input, and gives its status and the output that has not been taken."""
        out, err = self.communicate(data, PATIENCE)
        return Outcome(
            self.returncode,
            os.fsdecode(self.out.unread + (out or b"")),
            os.fsdecode(self.err.unread + (err or b"")),
        )

    def discard(self) -> None:
        with self:
            self.kill()


class Case(unittest.TestCase):
    """Gives each test a working directory and a run-time directory of its own."""

    maxDiff = 4000

    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory(prefix="sb", ignore_cleanup_errors=True)
        self.addCleanup(scratch.cleanup)
        self.directory = Path(scratch.name).resolve()
        self.runtime = self.directory / "run"
        self.runtime.mkdir()
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if name == "SIDEBAND_BACKEND" or not name.startswith(("SIDEBAND_", "SLURM_", "PBS_"))
        }
        self.environment["SIDEBAND_RUNTIME_DIR"] = str(self.runtime)

    def spawn(self, *words: Word, **options: Any) -> Process:
        process = Process(words, cwd=self.directory, env=self.environment, **options)
        self.addCleanup(process.discard)
        return process

    def start(self, *words: Word, **options: Any) -> Process:
        """Starts `sideband run WORDS`."""
        return self.spawn(SIDEBAND, "run", *words, **options)

    def launch(self, *words: Word, **options: Any) -> Outcome:
        """Runs `sideband run WORDS` to its end."""
        return self.start(*words, **options).finish()

    def tool(self, *words: Word, **options: Any) -> Outcome:
        return self.spawn(SIDEBAND, *words, **options).finish()

    def write(self, name: str, contents: str, mode: int = 0o644) -> Path:
        path = self.directory / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(os.fsencode(contents))
        path.chmod(mode)
        return path

    def open(self, path: str, mode: str) -> IO[Any]:
        file = open(self.directory / path, mode)
        self.addCleanup(file.close)
        return file

    def assert_lines(self, outcome: Outcome, *lines: str) -> None:
        """That it succeeded, and printed just these in any order."""
        self.assertEqual((outcome.status, outcome.err, outcome.lines), (0, "", sorted(lines)))

    def assert_fails(self, outcome: Outcome, status: int, pattern: str) -> None:
        self.assertRegex(outcome.err, pattern)
        self.assertEqual(outcome.status, status, outcome.err)
