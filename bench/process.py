"""Runs a command under a time limit."""

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
import time
from pathlib import Path

POLL_SECONDS = 0.5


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


def output_of(command: list[str], limit_seconds: float, last_words: str | None = None) -> str:
    """A command that has printed `last_words` has succeeded even if it then hangs."""
    # A file, since a pipe would stay open for as long as any stray descendant lived.
    with tempfile.NamedTemporaryFile("a") as log:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
        deadline = time.monotonic() + limit_seconds
        status, output, finished = None, "", False
        try:
            while status is None and not finished and time.monotonic() < deadline:
                # Judged on the previous reading, which leaves it one more wait to exit by itself.
                finished = last_words is not None and last_words in output
                with contextlib.suppress(subprocess.TimeoutExpired):
                    status = process.wait(POLL_SECONDS)
                output = Path(log.name).read_text(errors="replace")
        finally:
            stop(process)

    details = f"{shlex.join(command)}\n{output}".strip()
    if status is None and not finished:
        raise TimedOut(f"not done after {limit_seconds:g} s: {details}")
    if status:
        raise RunFailed(f"exit status {status}: {details}")
    return output
