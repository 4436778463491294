"""The command on a real terminal, by itself and under a shell with job control."""

import contextlib
import fcntl
import os
import shlex
import signal
import struct
import subprocess
import termios
import unittest

from harness import (
    INTERRUPTED,
    LISTENER,
    PATIENCE,
    SIDEBAND,
    Case,
    Process,
    Reader,
    Word,
    are_gone,
    parent_of,
)
from harness import python, shell, state_of, wait_until

CTRL_C, CTRL_D, CTRL_Z = "\x03", "\x04", "\x1a"


class OnTerminal(Case):
    def setUp(self) -> None:
        super().setUp()
        self.master, self.terminal = os.openpty()
        self.addCleanup(os.close, self.master)
        self.addCleanup(os.close, self.terminal)
        fcntl.ioctl(self.terminal, termios.TIOCSWINSZ, struct.pack("4H", 30, 111, 0, 0))
        modes = termios.tcgetattr(self.terminal)
        modes[3] = modes[3] & ~termios.ECHO | termios.NOFLSH
        termios.tcsetattr(self.terminal, termios.TCSANOW, modes)
        self.screen = Reader(self.master)

    def log_in(self, *words: Word, **streams: int) -> Process:
        return self.spawn(
            *words,
            **{"stdin": self.terminal, "stdout": self.terminal, "stderr": self.terminal, **streams},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def type(self, keys: str) -> None:
        os.write(self.master, keys.encode())


class Alone(OnTerminal):
    def test_ranks_get_a_terminal_only_where_the_launcher_has_one(self) -> None:
        report = python("print(os.isatty(1), os.isatty(2), *os.get_terminal_size(1))")
        job = self.log_in(SIDEBAND, "run", *report, stderr=subprocess.PIPE)
        self.assertEqual(self.screen.until("\n"), "True False 111 30\r")
        self.assert_lines(job.finish())
        self.assert_lines(self.launch(*python("print(os.isatty(1))")), "False")

    def test_stdio_shows_each_line_and_ctrl_d_ends_the_input(self) -> None:
        job = self.log_in(SIDEBAND, "run", "sed", "s/a/b/")
        self.type("a\n")
        self.assertEqual(self.screen.line(), "b")
        self.type(CTRL_D)
        self.assertEqual(job.wait(PATIENCE), 0)

    def test_all_output_arrives_unchanged(self) -> None:
        job = self.log_in(SIDEBAND, "run", "--output-dir", ".", *shell("seq 20000; printf end"))
        expected = "".join(f"{n}\n" for n in range(1, 20001))
        self.assertTrue(self.screen.until("end") == expected.replace("\n", "\r\n"))
        self.assertEqual(job.wait(PATIENCE), 0)
        self.assertTrue(
            (self.directory / "rank-0.stdout").read_bytes() == f"{expected}end".encode()
        )

    def test_flags_and_modes_are_left_alone(self) -> None:
        def state() -> object:
            return termios.tcgetattr(self.terminal), fcntl.fcntl(self.terminal, fcntl.F_GETFL)

        before = state()
        job = self.log_in(SIDEBAND, "run", *shell("stty -onlcr <&1; echo up; cat"))
        self.screen.line()
        self.assertEqual(state(), before)
        job.kill()
        job.wait()
        self.assertEqual(state(), before)

    def test_ctrl_c_arrives_once_and_a_second_kills(self) -> None:
        job = self.log_in(SIDEBAND, "run", "-n", "2", *LISTENER)
        ranks = self.screen.pids(2)
        self.type(CTRL_C)
        self.assertEqual(self.screen.lines(2), ["0 SIGINT", "1 SIGINT"])
        job.send_signal(signal.SIGUSR1)
        self.assertEqual(self.screen.lines(2), ["0 SIGUSR1", "1 SIGUSR1"])
        self.type(CTRL_C)
        self.assertEqual(job.wait(PATIENCE), INTERRUPTED)
        self.assertTrue(are_gone(ranks))

    def test_a_rank_that_dies_of_ctrl_c_brings_the_others_no_second_signal(self) -> None:
        mixed = shell('test $SIDEBAND_RANK = 1 && exec "$@"; echo $$; exec sleep 600')
        job = self.log_in(SIDEBAND, "run", "-n", "2", "--grace", "10min", *mixed, "sh", *LISTENER)
        self.screen.pids(2)
        self.type(CTRL_C)
        self.assertEqual(self.screen.line(), "1 SIGINT")
        wait_until(lambda: "ending" in self.tool("ps").out)
        job.send_signal(signal.SIGUSR1)
        self.assertEqual(self.screen.line(), "1 SIGUSR1")


class UnderShell(OnTerminal):
    """Its rank prints its process id, and then answers each line that is typed."""

    def setUp(self) -> None:
        super().setUp()
        self.environment.update(PS1="ready> ", HISTFILE="/dev/null", TERM="dumb")
        self.log_in("bash", "--norc", "--noediting", "-i")
        self.screen.until("ready> ")
        self.write("rank", 'echo "pid $$"; while read line; do echo "rank read $line"; done')
        self.command = shlex.join([str(SIDEBAND), "run", "sh", "rank"])

    def enter(self, line: str) -> tuple[int, int]:
        """Gives the launcher and its rank."""
        self.type(line + "\n")
        self.screen.until("pid ")
        rank = int(self.screen.line())
        launcher = parent_of(parent_of(parent_of(rank)))
        handle = os.pidfd_open(launcher)
        self.addCleanup(os.close, handle)
        self.addCleanup(kill_if_alive, handle)
        return launcher, rank

    def finish_in_foreground(self, launcher: int) -> None:
        self.type("fg; echo status $?\n")
        wait_until(lambda: os.tcgetpgrp(self.master) == launcher)
        self.type("this\n")
        self.screen.until("rank read ")
        self.assertEqual(self.screen.line(), "this")
        self.type(CTRL_D)
        self.screen.until("status ")
        self.assertEqual(self.screen.line(), "0")

    def suspend(self, *processes: int) -> None:
        self.type(CTRL_Z)
        self.screen.until("Stopped")
        wait_until(lambda: all(state_of(each) == "T" for each in processes))

    def assert_shell_gets_the_keys(self, launcher: int) -> None:
        # The shell is busy while the second line waits, so only the launcher could take it.
        self.type("sleep 0.3\necho shell read $((6 * 7))\n")
        self.assertNotIn("rank read", self.screen.until("shell read 42"))
        self.assertIn(state_of(launcher), ("R", "S"))

    def test_ctrl_z_stops_all_and_fg_resumes(self) -> None:
        launcher, rank = self.enter(self.command)
        self.suspend(launcher, rank)
        self.finish_in_foreground(launcher)

    def test_ctrl_z_and_bg(self) -> None:
        launcher, rank = self.enter(self.command)
        self.suspend(launcher, rank)
        self.type("bg\n")
        wait_until(lambda: state_of(rank) != "T")
        self.assert_shell_gets_the_keys(launcher)
        self.finish_in_foreground(launcher)

    def test_a_launcher_in_the_background_does_not_read(self) -> None:
        launcher, _ = self.enter(self.command + " &")
        self.assert_shell_gets_the_keys(launcher)
        self.finish_in_foreground(launcher)

    def test_the_shell_can_kill_a_stopped_job(self) -> None:
        launcher, rank = self.enter(self.command)
        self.suspend(launcher, rank)
        self.type("kill %1\n")
        self.screen.until("SIGTERM")
        wait_until(lambda: are_gone([launcher, rank]))


def kill_if_alive(handle: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        signal.pidfd_send_signal(handle, signal.SIGKILL)


if __name__ == "__main__":
    unittest.main()
