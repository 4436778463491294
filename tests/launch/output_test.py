"""What becomes of the ranks' output."""

import base64
import collections
import datetime
import fcntl
import json
import os
import random
import signal
import stat
import subprocess
import time
import unittest

from harness import INTERRUPTED, PATIENCE, Case, Outcome, Process, are_gone, process_field, python
from harness import SIDEBAND, shell, wait_until, wait_until_blocked

BOTH = shell("echo out $SIDEBAND_RANK; echo err $SIDEBAND_RANK >&2")
FLOOD = "echo $$ >&2; exec yes"


class Bytes(Case):
    def test_streams_stay_apart_and_an_unfinished_line_arrives(self) -> None:
        outcome = self.launch(*shell("printf 'a\\nb'; printf c >&2"))
        self.assertEqual(outcome, Outcome(0, "a\nb", "c"))

    def test_binary_data(self) -> None:
        data = random.Random(2).randbytes(3_000_000) + bytes(10_000_000)
        (self.directory / "data").write_bytes(data)
        outcome = self.launch("cat", "data")
        self.assertTrue(outcome.status == 0 and os.fsencode(outcome.out) == data)

    def test_last_words_before_a_crash(self) -> None:
        outcome = self.launch(*shell("seq 50000; printf end; kill -KILL $$"))
        self.assertEqual(outcome.out.split(), [*map(str, range(1, 50001)), "end"])

    def test_what_a_rank_leaves_behind_may_finish_writing(self) -> None:
        script = shell("(while kill -0 $$ 2>&-; do sleep 0.01; done; echo late) &")
        self.assert_lines(self.launch("--grace", "10min", *script), "late")

    def test_a_file_is_appended_to(self) -> None:
        log = self.write("log", "before\n")
        self.assert_lines(self.launch("echo", "after", stdout=self.open("log", "a")))
        self.assertEqual(log.read_text(), "before\nafter\n")

    def test_the_flags_of_pipes_are_left_alone(self) -> None:
        for blocking in True, False:
            ends = [*os.pipe(), *os.pipe()]
            for each in ends:
                self.addCleanup(os.close, each)
                os.set_blocking(each, blocking)
            before = [fcntl.fcntl(each, fcntl.F_GETFL) for each in ends]
            job = self.start(*shell("echo up >&2; head -1"), stdin=ends[0], stdout=ends[3])
            job.err.line()
            self.assertEqual([fcntl.fcntl(each, fcntl.F_GETFL) for each in ends], before)
            os.write(ends[1], b"through\n")
            self.assert_lines(job.finish())
            self.assertEqual(os.read(ends[2], 100), b"through\n")


class Lines(Case):
    def test_halves_of_lines_are_joined(self) -> None:
        halves = python(
            """
rank = os.environ["SIDEBAND_RANK"].encode()
for _ in range(10):
    os.write(1, b"first " + rank)
    time.sleep(0.02)
    os.write(1, b" second " + rank + b"\\n")
"""
        )
        expected = [f"first {rank} second {rank}" for rank in range(4)] * 10
        self.assert_lines(self.launch("-n", "4", *halves), *expected)

    def test_floods_on_both_streams_into_one_pipe_never_mix(self) -> None:
        flood = shell(
            "line=$(printf %077d $SIDEBAND_RANK); yes $line | head -20000 | tee /dev/fd/2"
        )
        outcome = self.launch("-n", "4", "--label", *flood, stderr=subprocess.STDOUT)
        expected = {f"[{rank}] {rank:077}": 40000 for rank in range(4)}
        self.assertEqual(collections.Counter(outcome.lines), expected)

    def test_long_lines_stay_whole(self) -> None:
        long = python("os.write(1, os.environ['SIDEBAND_RANK'].encode() * 1_000_000 + b'\\n')")
        lines = self.launch("-n", "3", *long).lines
        self.assertTrue(lines == [rank * 1_000_000 for rank in "012"])

    def test_a_line_cut_by_a_full_stdio_buffer_waits_for_its_end(self) -> None:
        script = python(
            """
if os.environ["SIDEBAND_RANK"] == "0":
    os.write(1, b"x" * 4092 + b"\\ncut")
    input()
    print(" here")
else:
    while not os.path.exists("go"):
        time.sleep(0.01)
    print("between")
"""
        )
        job = self.start("-n", "2", *script)
        job.out.line()
        time.sleep(0.4)  # Twice as long as a prompt would be held.
        self.write("go", "")
        self.assertEqual(job.out.line(), "between")
        self.assert_lines(job.finish(b"\n"), "cut here")

    def test_a_prompt_shows(self) -> None:
        job = self.start("--label", *shell("printf 'Name: '; read name; echo hello $name"))
        self.assertEqual(job.out.until("Name: "), "[0] ")
        self.assert_lines(job.finish(b"you\n"), "hello you")

    def test_a_progress_bar_that_never_pauses_shows(self) -> None:
        job = self.start(*shell("while :; do printf '\\r50%%'; sleep 0.02; done"))
        self.assertEqual(job.out.until("50%"), "\r")

    def test_unfinished_lines_of_two_ranks_do_not_share_one(self) -> None:
        self.assert_lines(self.launch("-n", "2", *shell("printf $SIDEBAND_RANK")), "0", "1")


class Formats(Case):
    def test_label(self) -> None:
        outcome = self.launch("--label", *shell("printf 'a\\n\\nb'; echo c >&2"))
        self.assertEqual(outcome, Outcome(0, "[0] a\n[0] \n[0] b", "[0] c\n"))

    def test_timestamp(self) -> None:
        self.environment["TZ"] = "EAST-5"
        before = time.time()
        stamp, rest = self.launch("--timestamp", "--label", "echo", "a").out.split(" ", 1)
        when = datetime.datetime.strptime(stamp, "%Y-%m-%dT%H:%M:%S.%f%z").timestamp()
        self.assertTrue(before - 0.001 <= when <= time.time())
        self.assertEqual(rest, "[0] a\n")

    def test_merge_stderr_keeps_the_order(self) -> None:
        outcome = self.launch("--merge-stderr", *shell("echo 1; echo 2 >&2; echo 3"))
        self.assertEqual(outcome, Outcome(0, "1\n2\n3\n"))

    def test_show(self) -> None:
        ranks = ["-n", "5", "printenv", "SIDEBAND_RANK"]
        self.assert_lines(self.launch("--show", "0,2-3", *ranks), "0", "2", "3")
        self.assert_lines(self.launch("--show", "none", *BOTH))

    def test_json_loses_no_byte(self) -> None:
        script = shell("printf 'é\"\\0\\n\\377\\nend'; echo oops >&2")
        status, out, err = self.launch("--output", "json", *script)
        streams: dict[str, bytes] = collections.defaultdict(bytes)
        for row in map(json.loads, out.splitlines()):
            self.assertEqual((row["job"], row["rank"], row["time"][-1]), (1, 0, "Z"))
            text = row["text"].encode() if "text" in row else base64.b64decode(row["base64"])
            streams[row["stream"]] += text
        self.assertEqual(streams, {"stdout": b'\xc3\xa9"\0\n\xff\nend', "stderr": b"oops\n"})
        self.assertEqual((status, err), (0, ""))

    def files_in(self, name: str) -> dict[str, str]:
        return {each.name: each.read_text() for each in (self.directory / name).iterdir()}

    def test_output_dir(self) -> None:
        for count in "1", "2":
            outcome = self.launch("-n", count, "--output-dir", "a/b", *BOTH)
        self.assertEqual(outcome.lines, ["out 0", "out 1"])
        expected = {f"rank-{r}.std{s}": f"{s} {r}\n" for r in "01" for s in ("out", "err")}
        self.assertEqual(self.files_in("a/b"), expected)
        self.assertEqual(stat.S_IMODE((self.directory / "a/b/rank-0.stdout").stat().st_mode), 0o600)

    def test_all_together(self) -> None:
        options = "--label --timestamp --merge-stderr --show 1 --output-dir out --output json"
        rows = map(json.loads, self.launch("-n", "2", *options.split(), *BOTH).out.splitlines())
        shown = [(row["rank"], row["stream"], row["text"]) for row in rows]
        self.assertEqual(shown, [(1, "stdout", "out 1\n"), (1, "stdout", "err 1\n")])
        expected = {f"rank-{rank}.stdout": f"out {rank}\nerr {rank}\n" for rank in "01"}
        self.assertEqual(self.files_in("out"), expected)


class Readers(Case):
    def stall(self, *options: str, script: str = FLOOD) -> tuple[Process, int]:
        """Gives a job whose output nobody reads, and its rank, once that is held up."""
        job = self.start(*options, *shell(script))
        (rank,) = job.err.pids(1)
        wait_until_blocked(rank)
        return job, rank

    def test_a_stalled_reader_paces_the_rank_and_loses_nothing(self) -> None:
        job, rank = self.stall(script="echo $$ >&2; exec seq 2000000")
        self.assertLess(int(process_field(rank, "wchar", "io")), 2_000_000)
        outcome = job.finish()
        self.assertTrue(outcome == Outcome(0, "".join(f"{n}\n" for n in range(1, 2000001))))

    def test_a_stalled_reader_keeps_neither_a_signal_out_nor_the_job_alive(self) -> None:
        job, _ = self.stall("--grace", "100ms")
        job.terminate()
        self.assertEqual(job.wait(PATIENCE), 143)
        self.assertIn("SIGTERM", job.err.line())

    def test_nor_does_a_tool_that_follows_the_output(self) -> None:
        job = self.start("--grace", "0", *shell("echo up; read -r go; exec yes"))
        job.out.line()
        self.assertEqual(self.spawn(SIDEBAND, "logs", "-f").out.line(), "up")
        job.tell("go\n")
        job.out.line()
        wait_until_blocked(json.loads(self.tool("status", "--json").out)[0]["pid"])
        job.terminate()
        self.assert_fails(job.finish(), 143, "its reader had stalled")

    def test_nor_when_it_has_both_streams(self) -> None:
        job = self.start("--timeout", "300ms", "--grace", "0", "yes", stderr=subprocess.STDOUT)
        self.assertEqual(job.wait(PATIENCE), 124)

    def test_a_second_interrupt_does_not_wait_for_the_grace(self) -> None:
        job, rank = self.stall("--grace", "10min")
        job.send_signal(signal.SIGINT)
        wait_until(lambda: are_gone([rank]))
        job.send_signal(signal.SIGINT)
        self.assertEqual(job.wait(PATIENCE), INTERRUPTED)

    def test_the_timeout_is_reported_past_a_stalled_reader(self) -> None:
        job = self.start("--timeout", "300ms", "--grace", "0", "yes")
        self.assertEqual(job.wait(PATIENCE), 124)
        self.assertIn("timed out", job.err.line())

    def test_a_closed_reader_ends_the_job(self) -> None:
        job = self.start("-n", "2", *shell(FLOOD))
        ranks = job.err.pids(2)
        self.assertEqual(self.spawn("head", "-1", stdin=job.stdout).finish().out, "y\n")
        assert job.stdout
        job.stdout.close()
        job.stdout = None
        self.assertEqual(job.finish(), Outcome(141))
        self.assertTrue(are_gone(ranks))

    def test_a_write_error_fails_the_job(self) -> None:
        full = self.open("/dev/full", "w")
        for words in ["echo", "a"], ["yes"], ["--dry-run", "true"]:
            outcome = self.launch(*words, stdout=full)
            self.assert_fails(outcome, 1, "cannot write to standard output: No space left")
        self.assertEqual(self.launch(*BOTH, stderr=full).status, 1)

    def test_so_does_one_in_the_output_directory(self) -> None:
        (self.directory / "rank-0.stdout").symlink_to("/dev/full")
        self.assert_fails(self.launch("--output-dir", ".", "echo"), 1, "rank-0.stdout: No space")
        outcome = self.launch("--output-dir", "/dev/null/out", "touch", "ran")
        self.assert_fails(outcome, 1, "cannot create /dev/null")
        self.assertFalse((self.directory / "ran").exists())


if __name__ == "__main__":
    unittest.main()
