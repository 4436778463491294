"""Daemons that die or fall silent, and the tree that mends itself around them."""

import os
import signal
import unittest

from harness import INTERRUPTED, SCENARIO, Process, are_gone, python, shell, state_of, wait_until
from harness import wait_until_blocked
from stand_in import OnHosts

NAMED_SLEEPER = shell("echo $SIDEBAND_RANK $$; exec sleep 600")

# Counts in bursts until told to stop, and then says how far it came.
COUNTER = python(
    """
n = 0
while not os.path.exists("stop"):
    os.write(1, "".join(f"{os.environ['STAND_IN']} {n + i}\\n" for i in range(200)).encode())
    n += 200
    time.sleep(0.002)
os.write(2, f"{os.environ['STAND_IN']} {n}\\n".encode())
"""
)


class Chain(OnHosts):
    """Each host is the parent of the next."""

    placing: tuple[str, ...] = ("-H", "a,b,c,d", "--fan-out", "1")

    def sleepers(self, *options: str) -> tuple[Process, list[int]]:
        job = self.start(*options, *NAMED_SLEEPER, process_group=0)
        ranks = [int(line.split()[1]) for line in job.out.lines(4)]
        wait_until(lambda: " 4/4 " in self.tool("ps").out)
        return job, ranks


class Deaths(Chain):
    def test_the_launcher_is_killed(self) -> None:
        job, ranks = self.sleepers()
        job.kill()
        self.assert_all_clear(*ranks)

    def test_a_daemon_is_killed_or_told_to_end(self) -> None:
        for host, number in ("a", signal.SIGKILL), ("c", signal.SIGTERM), ("d", signal.SIGKILL):
            job, ranks = self.sleepers()
            os.kill(self.daemon(host), number)
            self.assert_fails(
                job.finish(), 137, rf"^sideband: rank \d on {host} was lost: .* {host} "
            )
            self.assert_all_clear(*ranks)

    def test_an_agent_is_killed_and_its_daemon_is_not(self) -> None:
        self.before(
            "b", 'test -z "$again" && again=1 setsid -w "$0" "$host" "$@"; test -z "$again" && exit'
        )
        job, ranks = self.sleepers()
        os.kill(self.record("b")[1], signal.SIGKILL)
        self.assert_fails(job.finish(), 137, "rank 1 on b was lost: the agent for b was killed")
        self.assert_all_clear(*ranks)

    def test_output_that_may_have_gone_with_a_host_is_not_passed_over(self) -> None:
        job = self.start("--grace", "10min", *shell("test $STAND_IN = d && sleep 600 & exit 0"))
        wait_until(lambda: self.tool("status").out.count("exited with status 0") == 4)
        os.kill(self.daemon("d"), signal.SIGKILL)
        self.assert_fails(job.finish(), 1, "some output of rank 3 may have been lost")


class Silence(Chain):
    placing = (*Chain.placing, "--heartbeat-timeout", "1500ms")

    def test_a_silent_host_is_named_to_the_ranks_that_wait_for_it(self) -> None:
        job = self.start("--keep-going", SCENARIO, "outlive_host")
        job.out.lines(4)
        self.silence(self.daemon("b"))
        outcome = job.finish()
        self.assert_fails(outcome, 137, "^sideband: rank 1 on b was lost: host b has gone silent")
        self.assertEqual(outcome.lines, ["survived"] * 3)
        self.assert_all_clear()

    def test_the_side_that_is_cut_off_kills_its_ranks(self) -> None:
        job, ranks = self.sleepers()
        # So that nobody adopts those below the silent host.
        self.silence(job.pid)
        self.silence(self.daemon("a"))
        wait_until(lambda: are_gone(ranks[1:]), 10)
        job.send_signal(signal.SIGCONT)
        self.assert_fails(job.finish(), 137, "was lost")
        self.assert_all_clear()

    def test_a_launcher_that_is_stopped_is_not_dead(self) -> None:
        # One host has nothing to say, and the other more than the launcher's kernel will take.
        script = (
            "echo $$ >&2; until test -e go; do sleep 0.05; done; test $STAND_IN = a || seq 99999"
        )
        self.placing = "-H", "a,b:12", "--heartbeat-timeout", "1500ms"
        job = self.start(*shell(script + "; until test -e stop; do sleep 0.05; done"))
        ranks = job.err.pids(13)
        self.silence(job.pid)
        self.write("go", "")
        with self.assertRaises(AssertionError):
            wait_until(lambda: any(are_gone([pid]) for pid in ranks), 4)
        job.send_signal(signal.SIGCONT)
        self.write("stop", "")
        outcome = job.finish()
        self.assertEqual((outcome.status, outcome.out.count("\n")), (0, 12 * 99999), outcome.err)

    def test_neither_ctrl_z_nor_a_rank_that_never_awaits_is_death(self) -> None:
        job, ranks = self.sleepers()
        job.send_signal(signal.SIGTSTP)
        wait_until(lambda: all(state_of(pid) == "T" for pid in [job.pid, *ranks]))
        with self.assertRaises(AssertionError):
            wait_until(lambda: any(state_of(pid) != "T" for pid in ranks), 2.5)
        job.send_signal(signal.SIGCONT)
        wait_until(lambda: all(state_of(pid) == "S" for pid in ranks))
        job.terminate()
        self.assert_fails(job.finish(), 143, "SIGTERM")


class Impatience(Chain):
    placing = (*Chain.placing, "--heartbeat-timeout", "1h")

    def test_the_keyboard_does_not_wait_for_a_silent_host(self) -> None:
        job, ranks = self.sleepers()
        self.silence(self.daemon("d"))
        job.send_signal(signal.SIGTSTP)
        wait_until(lambda: state_of(job.pid) == "T")
        job.send_signal(signal.SIGCONT)
        job.send_signal(signal.SIGINT)
        wait_until(lambda: are_gone(ranks[:3]))
        job.send_signal(signal.SIGINT)
        self.assert_fails(job.finish(), INTERRUPTED, "^sideband: no answer from d, whose ranks")
        os.kill(self.daemon("d"), signal.SIGCONT)
        self.assert_all_clear(*ranks)


class Mending(Chain):
    def test_no_output_is_lost_or_repeated_below_daemons_that_die(self) -> None:
        output = self.directory / "output"
        job = self.start("--keep-going", *COUNTER, stdout=self.open("output", "w"))

        def await_more() -> None:
            size = output.stat().st_size
            wait_until(lambda: b"\nd " in output.read_bytes()[size:])

        for host in "b", "a":
            await_more()
            # Stopped first, so that it dies with parcels in its hands.
            self.silence(self.daemon(host))
            wait_until_blocked(self.daemon("d"))
            os.kill(self.daemon(host), signal.SIGKILL)
        await_more()
        self.write("stop", "")
        outcome = job.finish()
        self.assert_fails(outcome, 137, "rank 1 on b was lost")
        lines = output.read_text().splitlines()
        totals = dict(line.split() for line in outcome.err.splitlines()[:2])
        for host in "c", "d":
            counted = [int(line[2:]) for line in lines if line[0] == host]
            self.assertTrue(counted == list(range(int(totals[host]))), host)
        self.assert_all_clear()

    def test_orders_and_replies_in_flight_arrive_once(self) -> None:
        job = self.start("--keep-going", "--stdin", "3", *shell("echo $$; exec cat"))
        job.out.pids(4)
        wait_until(lambda: " 1/4 " in self.tool("ps").out)
        self.silence(self.daemon("b"))
        job.tell("one\n")
        self.tool("ps")
        os.kill(self.daemon("b"), signal.SIGKILL)
        self.assertEqual(job.out.line(), "one")
        # Nothing of the job was left on that host.
        self.assert_lines(job.finish(b"two\n"), "two")


if __name__ == "__main__":
    unittest.main()
