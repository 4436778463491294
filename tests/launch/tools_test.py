"""The commands that look at and act on running jobs."""

import itertools
import json
import os
import re
import shutil
import signal
import socket
import unittest
from typing import Any

from harness import LISTENER, SCENARIO, SIDEBAND, SLEEPER, Case, Outcome, Process, are_gone
from harness import parent_of, shell, wait_until

NOBODY = 65534


class Tools(Case):
    def running(self, *words: str, size: int = 1) -> Process:
        job = self.start("-n", str(size), *words)
        job.out.lines(size)
        return job

    def listing(self, *words: str) -> Any:
        status, out, err = self.tool(*words, "--json")
        self.assertEqual((status, err), (0, ""))
        return json.loads(out)


class Listings(Tools):
    def test_ps(self) -> None:
        self.assertEqual(self.listing("ps"), [])
        job = self.running(*SLEEPER, size=2)
        wait_until(lambda: "2/2" in self.tool("ps").out)
        (row,) = self.listing("ps")
        expected = {"id": f"{job.pid}.1", "state": "running", "size": 2, "command": SLEEPER}
        self.assertEqual({key: row[key] for key in expected}, expected)
        self.assertRegex(
            self.tool("ps").out, rf'^JOB .*\n{job.pid}\.1 +running +2/2 .* sh -c "echo'
        )

    def test_status_says_who_waits_for_whom(self) -> None:
        self.start("-n", "4", SCENARIO, "stuck")
        expected = [
            "running",
            "  waits to receive 1 message from rank 1 on tag 2",
            "  has 1 unreceived message (3 bytes) from rank 1 on tag 1",
            "running",
            "  waits to send 1 message (5 bytes) to rank 2 on tag 1",
            "busy: it is computing, stopped or blocked outside Sideband",
            "running",
            "  waits in fence 1, which lacks ranks 0-2",
        ]

        def report() -> list[str]:
            return re.sub(r"rank \d on \S+, pid \d+: ", "", self.tool("status").out).splitlines()

        wait_until(lambda: report() == expected)
        (row,) = self.listing("status", "--rank", "1")
        self.assertEqual((row["rank"], row["host"]), (1, socket.gethostname()))
        self.assertEqual(row["sends"], [{"job": 1, "rank": 2, "tag": 1, "count": 1, "bytes": 5}])

    def test_a_timeout_prints_the_same(self) -> None:
        # On a slow machine the first may fire before the ranks have got stuck.
        limits = (f"{2**doublings / 2}s" for doublings in itertools.count())

        def explains() -> bool:
            outcome = self.launch("-n", "3", "--timeout", next(limits), SCENARIO, "stuck")
            self.assert_fails(outcome, 124, "timed out")
            return "waits to receive 1 message from rank 1 on tag 2" in outcome.err

        wait_until(explains)

    def test_settings(self) -> None:
        self.environment["SIDEBAND_CONNECT_RETRIES"] = "3"
        self.assertIn("SIDEBAND_CONNECT_RETRIES=3  (set)\n", self.tool("settings").out)
        rows = {row["name"]: (row["value"], row["is_default"]) for row in self.listing("settings")}
        self.assertEqual(
            (rows["connect_retries"], rows["transport"]), (("3", False), ("auto", True))
        )


class Logs(Tools):
    def test_recent_output(self) -> None:
        self.running(*shell("echo from $SIDEBAND_RANK; exec sleep 600"), size=2)
        self.assert_lines(self.tool("logs"), "from 0", "from 1")
        self.assert_lines(self.tool("logs", "--rank", "1", "--label"), "[1] from 1")
        shown = json.loads(self.tool("logs", "--show", "0", "--output", "json").out)
        self.assertEqual(shown["text"], "from 0\n")

    def test_only_the_last_mebibyte_is_kept(self) -> None:
        job = self.start(*shell("seq 300000; echo done; exec sleep 600"))
        written = job.out.until("done\n") + "done\n"
        self.assertTrue(self.tool("logs").out == written[-(1 << 20) :])

    def test_following_misses_nothing_and_ends_with_the_job(self) -> None:
        job = self.running(*shell("echo early; read go; seq 10000"))
        follower = self.spawn(SIDEBAND, "logs", "-f")
        self.assertEqual(follower.out.line(), "early")
        rest = job.finish()
        self.assertEqual((len(rest.lines), follower.finish()), (10000, rest))

    def test_a_follower_that_dies_holds_nothing_up(self) -> None:
        job = self.running(*shell("echo early; read go; seq 300000"))
        follower = self.spawn(SIDEBAND, "logs", "-f")
        follower.out.line()
        job.tell("\n")
        follower.out.line()
        follower.kill()
        self.assertEqual(len(job.finish().lines), 300000)

    def test_a_follower_ends_if_the_launcher_is_killed(self) -> None:
        job = self.running(*SLEEPER)
        follower = self.spawn(SIDEBAND, "logs", "-f")
        follower.out.line()
        job.kill()
        self.assert_lines(follower.finish())


class Acting(Tools):
    def test_signal_only_signals(self) -> None:
        job = self.running("--grace", "0", *LISTENER, size=2)
        self.assert_lines(self.tool("signal", "term", "--rank", "1"))
        self.assertEqual(job.out.line(), "1 SIGTERM")
        self.assert_lines(self.tool("signal", str(signal.SIGUSR2.value), str(job.pid)))
        self.assertEqual(job.out.lines(2), ["0 SIGUSR2", "1 SIGUSR2"])
        self.assert_lines(self.tool("signal", "SIGKILL", f"{job.pid}.1"))
        self.assert_fails(job.finish(), 137, "SIGKILL")

    def test_kill_a_rank_and_then_the_job(self) -> None:
        job = self.running("--grace", "100ms", *LISTENER, size=2)
        self.assert_lines(self.tool("kill", "--rank", "0"))
        wait_until(lambda: "SIGKILL" in self.listing("status")[0]["state"])
        self.assertEqual(self.listing("status")[1]["state"], "running")
        self.assert_lines(self.tool("kill"))
        self.assert_fails(job.finish(), 143, "^sideband: the job was terminated\n$")

    def test_one_of_several_must_be_named_except_from_inside_it(self) -> None:
        first, second = self.running(*SLEEPER), self.running(*SLEEPER)
        self.assert_fails(self.tool("kill"), 2, "several jobs")
        self.assert_fails(self.launch(SIDEBAND, "signal", "KILL"), 137, "SIGKILL")
        self.assert_lines(self.tool("kill", str(first.pid)))
        self.assertEqual(first.finish().status, 143)
        self.assertEqual([row["launcher"] for row in self.listing("ps")], [second.pid])

    def test_bad_input_harms_nothing(self) -> None:
        for verb in ["status"], ["logs"], ["kill"], ["signal", "HUP"]:
            self.assert_fails(self.tool(*verb), 1, "no job is running")
        job = self.running(*shell("echo up; cat"))
        for words, status, complaint in [
            (["kill", ""], 2, "it is empty"),
            (["kill", "junk"], 1, "no job junk"),
            (["kill", f"{job.pid}.2"], 1, f"no job {job.pid}.2"),
            (["kill", str(job.pid), "extra"], 2, "extra"),
            (["kill", "--rank", "1"], 2, "has no rank 1"),
            (["kill", "--rank", "-1"], 2, "cannot be negative"),
            (["signal"], 2, "SIGNAL is required"),
            (["signal", "BOGUS"], 2, "not a signal"),
            (["signal", "0"], 2, "not a signal"),
            (["ps", "--bogus"], 2, "--bogus"),
        ]:
            with self.subTest(words):
                self.assert_fails(self.tool(*words), status, complaint)
        self.assertEqual(job.finish(), Outcome(0))


class Reach(Tools):
    def test_a_stopped_launcher_does_not_hang_a_listing(self) -> None:
        job = self.running(*SLEEPER)
        job.send_signal(signal.SIGSTOP)
        self.assert_fails(self.tool("ps"), 0, f"launcher {job.pid} does not answer")

    def test_what_a_dead_job_left_confuses_nothing(self) -> None:
        job = self.start(*SLEEPER)
        (rank,) = job.out.pids(1)
        ours = [job.pid, parent_of(parent_of(rank)), parent_of(rank)]
        for number in signal.SIGSTOP, signal.SIGKILL:
            for each in ours[::-1]:
                os.kill(each, number)
        job.wait()
        wait_until(lambda: are_gone([*ours, rank]))
        self.assertEqual(self.listing("ps"), [])
        # As if its process id had since gone to another program.
        (left,) = self.runtime.iterdir()
        left.rename(self.runtime / f"sideband-{os.getpid()}-abcdef")
        self.assertEqual(self.listing("ps"), [])
        fresh = self.running(*SLEEPER)
        self.assert_lines(self.tool("kill"))
        self.assertEqual(fresh.finish().status, 143)

    def test_a_wrong_secret_is_kept_out(self) -> None:
        job = self.running(*shell("echo up; cat"))
        (secret,) = self.runtime.glob("*/secret")
        secret.write_bytes(bytes(len(secret.read_bytes())))
        self.assertEqual(self.tool("kill").status, 1)
        self.assertEqual(job.finish().status, 0)

    @unittest.skipUnless(os.geteuid() == 0, "only root can become another user")
    def test_another_user_is_kept_out(self) -> None:
        for each in self.directory, self.runtime:
            each.chmod(0o1777)
        command = shutil.copy(SIDEBAND, self.directory)
        job = self.running(*shell("echo up; cat"))

        def as_nobody(*words: str) -> Outcome:
            return self.spawn(command, *words, user=NOBODY, group=NOBODY, extra_groups=[]).finish()

        self.assertEqual(as_nobody("ps", "--json"), Outcome(0, "[]\n"))
        self.assert_fails(as_nobody("kill", str(job.pid)), 1, "no job")
        self.assert_lines(as_nobody("run", "echo", "their own"), "their own")
        (session,) = self.runtime.iterdir()
        self.environment.update(SIDEBAND_SESSION=str(session), SIDEBAND_JOB="1")
        self.environment.update(SIDEBAND_RANK="0", SIDEBAND_SIZE="1")
        self.assertEqual(as_nobody("kill").status, 1)
        self.assertEqual(job.finish(), Outcome(0))


if __name__ == "__main__":
    unittest.main()
