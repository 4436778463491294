"""Where standard input goes."""

import hashlib
import os
import random
import socket
import unittest

from harness import PATIENCE, Case, Outcome, Reader, process_field, shell, wait_until_blocked

COUNT = ["-n", "3", "--label", "wc", "-c"]


class Input(Case):
    def test_who_gets_it(self) -> None:
        for options, counts in [
            ("", [5, 0, 0]),
            ("--stdin 2", [0, 0, 5]),
            ("--stdin all", [5, 5, 5]),
            ("--stdin none", [0, 0, 0]),
        ]:
            outcome = self.start(*options.split(), *COUNT).finish(b"a\n\0\4b")
            self.assert_lines(outcome, *(f"[{rank}] {n}" for rank, n in enumerate(counts)))

    def test_none_leaves_it_unread(self) -> None:
        self.write("input", "kept")
        file = self.open("input", "r")
        self.assert_lines(self.launch("--stdin", "none", "cat", stdin=file))
        self.assertEqual(file.read(), "kept")

    def test_100_mb_for_a_rank_that_reads_late(self) -> None:
        data = random.Random(1).randbytes(100_000_000)
        (self.directory / "input").write_bytes(data)
        feeder = self.spawn("cat", "input")
        late = shell("echo up; until test -e go; do sleep 0.02; done; md5sum")
        job = self.start(*late, stdin=feeder.stdout)
        job.out.line()
        wait_until_blocked(feeder.pid)
        self.assertLess(int(process_field(feeder.pid, "wchar", "io")), 4_000_000)
        self.write("go", "")
        self.assert_lines(job.finish(), hashlib.md5(data).hexdigest() + "  -")

    def test_a_rank_that_stops_reading_does_not_hold_up_the_others(self) -> None:
        script = shell("test $SIDEBAND_RANK = 0 || wc -c")
        outcome = self.start("-n", "2", "--stdin", "all", *script).finish(bytes(3_000_000))
        self.assert_lines(outcome, "3000000")

    def test_the_job_does_not_wait_for_its_end(self) -> None:
        endless = self.open("/dev/zero", "r")
        self.assertEqual(self.launch("head", "-c", "2", stdin=endless), Outcome(0, "\0\0"))
        job = self.start("head", "-1")
        job.tell("one\n")
        self.assertEqual(job.wait(PATIENCE), 0)

    def test_a_file_is_read_from_where_it_stands(self) -> None:
        self.write("input", "skip rest")
        file = self.open("input", "r")
        os.lseek(file.fileno(), 5, os.SEEK_SET)
        self.assertEqual(self.launch("cat", stdin=file), Outcome(0, "rest"))

    def test_a_socket(self) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            job = self.start("cat", stdin=theirs, stdout=theirs)
            ours.sendall(b"echo\n")
            self.assertEqual(Reader(ours.fileno()).line(), "echo")
            self.assertTrue(os.get_blocking(theirs.fileno()))
            ours.shutdown(socket.SHUT_WR)
            self.assert_lines(job.finish())

    def test_closed_descriptors_read_as_empty(self) -> None:
        script = shell("wc -c > count; echo lost; echo lost >&2")
        self.assert_lines(self.launch(*script, preexec_fn=lambda: os.closerange(0, 3)))
        self.assertEqual((self.directory / "count").read_text(), "0\n")

    def test_a_read_error_is_not_taken_for_the_end(self) -> None:
        directory = os.open(self.directory, os.O_RDONLY)
        self.addCleanup(os.close, directory)
        self.assert_fails(self.launch("cat", stdin=directory), 1, "cannot read standard input")


if __name__ == "__main__":
    unittest.main()
