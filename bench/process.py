"""Runs and times a pipeline of commands under a time limit."""

import contextlib
import os
import select
import shlex
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO

POLL_SECONDS = 0.5

Pipeline = list[list[str]]


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float


class RunFailed(Exception):
    pass


class TimedOut(RunFailed):
    pass


def stop(process: "subprocess.Popen[bytes]") -> None:
    """Ends the process's group. It asks first, so that a launcher can clear up after its ranks."""
    for request in (signal.SIGTERM, signal.SIGKILL):
        # Until its leader has been reaped, the group's id cannot pass to anyone else.
        if process.returncode is None:
            os.killpg(process.pid, request)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(3)


def exits_within(process: "subprocess.Popen[bytes]", seconds: float) -> bool:
    """Wakes at the exit itself, where Popen.wait polls and can be 50 ms late."""
    with open(os.pidfd_open(process.pid), "rb", buffering=0) as handle:
        select.select([handle], [], [], seconds)
    return process.poll() is not None


def start(
    pipeline: Pipeline, log: IO[str], cleanup: contextlib.ExitStack
) -> "list[subprocess.Popen[bytes]]":
    processes: list[subprocess.Popen[bytes]] = []
    source: IO[bytes] | None = None
    for command in pipeline:
        process = subprocess.Popen(
            command,
            stdin=source or subprocess.DEVNULL,
            stdout=log if command is pipeline[-1] else subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
        cleanup.callback(stop, process)
        processes.append(process)
        if source:
            source.close()
        source = process.stdout
    return processes


def run(pipeline: Pipeline, limit_seconds: float, last_words: str | None = None) -> Finished:
    """A pipeline that has printed `last_words` has succeeded even if it then hangs."""
    with contextlib.ExitStack() as cleanup:
        # A file, since a pipe would stay open for as long as any stray descendant lived.
        log = cleanup.enter_context(tempfile.NamedTemporaryFile("a"))
        path = Path(log.name)
        started = time.monotonic()
        running = start(pipeline, log, cleanup)
        status, said_all, forgiven = 0, False, False
        while running and not forgiven and time.monotonic() < started + limit_seconds:
            if exits_within(running[0], POLL_SECONDS):
                status = running.pop(0).returncode or status
            elif last_words:
                # Judged on the previous reading, which leaves it one more wait to exit by itself.
                forgiven, said_all = said_all, last_words in path.read_text(errors="replace")
        seconds = time.monotonic() - started
        output = path.read_text(errors="replace")

    details = f"{' | '.join(map(shlex.join, pipeline))}\n{output}".strip()
    if status:
        raise RunFailed(f"exit status {status}: {details}")
    if running and not forgiven:
        raise TimedOut(f"not done after {limit_seconds:g} s: {details}")
    return Finished(output, seconds)
