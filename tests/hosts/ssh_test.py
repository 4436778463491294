"""Jobs on four hosts, each with a real sshd."""

import hashlib
import json
import os
import random
import re
import shutil
import signal
import time

from harness import INTERRUPTED, LISTENER, SCENARIO, SIDEBAND, SLEEPER, Outcome, Process, Word
from harness import shell, state_of, wait_until
from lab_case import LabCase, main
from programs import EVERYTHING, REGISTRY_SCENARIO
from servers import start_sshd

WHERE = shell("echo $SIDEBAND_RANK $(hostname)")
ALL = ("-H", "a,b,c,d")
CHAIN = (*ALL, "--fan-out", "1")


class SshCase(LabCase):
    def setUp(self) -> None:
        super().setUp()
        self.connect()

    def running(self, *words: Word) -> tuple[Process, list[int]]:
        """A job whose four ranks have each printed a process id."""
        job = self.start(*words)
        return job, job.out.pids(4)


class Placement(SshCase):
    def test_a_host_list_with_the_launchers_own_host(self) -> None:
        outcome = self.launch("-H", "a:2,front,guest@10.77.0.3,[fd77::4]:1", *WHERE)
        self.assert_lines(outcome, "0 a", "1 a", "2 front", "3 b", "4 c")
        self.assertIn("Accepted publickey for guest", self.logs["b"].read_text())
        self.assert_clean()

    def test_a_hostfile_with_a_port_dealt_by_node(self) -> None:
        log = start_sshd(self.lab["b"], "-p", "2222")
        self.write("hosts", "\ufeffa slots=2 # first\r\n\r\nb\tslots=2 port=2222")
        outcome = self.launch("--hostfile", "hosts", "--map-by", "node", *WHERE)
        self.assert_lines(outcome, "0 a", "1 b", "2 a", "3 b")
        self.assertIn("Accepted publickey", log.read_text())

    def test_a_pbs_node_file(self) -> None:
        nodes = self.write("nodes", "c\nc\nd\n")
        self.environment.update(PBS_ENVIRONMENT="PBS_BATCH", PBS_JOBID="1", PBS_NODEFILE=str(nodes))
        self.assert_lines(self.launch(*WHERE), "0 c", "1 c", "2 d")

    def test_words_and_paths_stay_data(self) -> None:
        odd = 'it\'s $(a) "b" *;\\'
        (self.directory / odd).mkdir()
        command = shutil.copy(SIDEBAND, self.directory / odd)
        report = shell('printf "%s|%s|%s\\n" "$0" "$ODD" "${PWD##*/}"')
        job = self.spawn(command, "run", "-H", "a", "--wdir", odd, "-x", f"ODD={odd}", *report, odd)
        self.assert_lines(job.finish(), "|".join([odd] * 3))


class Services(SshCase):
    def test_messages_modex_registry_and_collectives(self) -> None:
        for shape in "4", "2", "1":
            outcome = self.launch(*ALL, "--per-host", "2", "--fan-out", shape, *EVERYTHING)
            self.assert_everything_worked(outcome, 8)
        self.assert_clean()

    def test_what_one_host_promises(self) -> None:
        for program, name, size in [
            (SCENARIO, "departures", 4),
            (SCENARIO, "wildcard", 3),
            (SCENARIO, "family", 2),
            (REGISTRY_SCENARIO, "triggers", 4),
            (REGISTRY_SCENARIO, "on_demand", 5),
            (REGISTRY_SCENARIO, "collectives", 5),
        ]:
            with self.subTest(name):
                self.assert_lines(self.launch(*ALL, "-n", str(size), program, name))

    def test_output_is_whole_and_in_order(self) -> None:
        outcome = self.launch(*CHAIN, "--label", *shell("seq 50000; echo done >&2"))
        for rank in range(4):
            numbers = re.findall(rf"^\[{rank}\] (.*)$", outcome.out, re.MULTILINE)
            self.assertTrue(numbers == [str(n) for n in range(1, 50001)])
        self.assertEqual(sorted(outcome.err.splitlines()), [f"[{n}] done" for n in range(4)])
        self.assertEqual(outcome.status, 0)

    def test_input_reaches_every_host(self) -> None:
        data = random.Random(1).randbytes(3_000_000)
        outcome = self.start(*CHAIN, "--stdin", "all", "md5sum").finish(data)
        self.assert_lines(outcome, *[hashlib.md5(data).hexdigest() + "  -"] * 4)

    def test_signals_and_tools(self) -> None:
        job, ranks = self.running(*CHAIN, *LISTENER)
        job.send_signal(signal.SIGUSR1)
        self.assertEqual(job.out.lines(4), [f"{rank} SIGUSR1" for rank in range(4)])
        self.assertEqual(self.tool("signal", "USR2", "--rank", "3"), Outcome(0))
        self.assertEqual(job.out.line(), "3 SIGUSR2")
        self.assertIn("4/4", self.tool("ps").out)
        self.assertIn("3 SIGUSR2\n", self.tool("logs", "--rank", "3").out)
        rows = json.loads(self.tool("status", "--json").out)
        self.assertEqual([row["host"] for row in rows], list("abcd"))
        self.assertCountEqual([row["pid"] for row in rows], ranks)
        job.send_signal(signal.SIGINT)
        self.assertEqual(job.out.lines(4), [f"{rank} SIGINT" for rank in range(4)])
        job.send_signal(signal.SIGINT)
        self.assertEqual(job.finish().status, INTERRUPTED)
        self.assert_clean()

    def test_status_sees_into_remote_ranks(self) -> None:
        job = self.start(*CHAIN, SCENARIO, "stuck")
        expected = "waits to receive 1 message from rank 1", "waits in fence 1, which lacks ranks"
        wait_until(lambda: all(map(self.tool("status").out.__contains__, expected)))
        self.assertEqual(self.tool("kill").status, 0)
        self.assertEqual(job.finish().status, 143)
        self.assert_clean()


class Endings(SshCase):
    def test_a_failure_gives_its_status_and_host_and_ends_the_rest(self) -> None:
        outcome = self.launch(*CHAIN, *shell("test $SIDEBAND_RANK = 2 && exit 7; sleep 600"))
        self.assertEqual(outcome, Outcome(7, "", "sideband: rank 2 on c exited with status 7\n"))
        self.assert_clean()

    def test_a_rank_is_killed_while_others_use_it(self) -> None:
        outcome = self.launch(*ALL, "--keep-going", SCENARIO, "killed_peer")
        self.assert_fails(outcome, 137, "^sideband: rank 1 on b was killed by signal 9")
        self.assertEqual(outcome.lines, ["survived"] * 3)

    def test_a_killed_launcher_leaves_nothing(self) -> None:
        job, _ = self.running(*CHAIN, *shell("setsid sleep 600 & echo $$; wait"))
        job.kill()
        self.assert_clean()

    def test_a_killed_daemon_ends_the_job(self) -> None:
        job, _ = self.running(*CHAIN, *SLEEPER)
        (daemon,) = (pid for pid, name in self.lab["b"].processes().items() if name == "sideband")
        os.kill(daemon, signal.SIGKILL)
        outcome = job.finish()
        self.assertRegex(outcome.err, r"\bb\b")
        self.assertNotEqual(outcome.status, 0)
        self.assert_clean()

    def test_a_stopped_job_outlasts_the_heartbeat_timeout(self) -> None:
        waiter = shell("echo $$; until test -e go; do sleep 0.05; done")
        job = self.start(*CHAIN, "--heartbeat-timeout", "1s", *waiter, preexec_fn=os.setpgrp)
        everyone = [*job.out.pids(4), job.pid]
        job.send_signal(signal.SIGTSTP)
        wait_until(lambda: all(state_of(pid) in "TD" for pid in everyone))
        time.sleep(2)
        job.send_signal(signal.SIGCONT)
        self.write("go", "")
        self.assertEqual(job.finish(), Outcome(0))


class BadStarts(SshCase):
    def check(self, hosts: str, pattern: str) -> None:
        outcome = self.launch("-H", hosts, "sleep", "600")
        self.assertRegex(outcome.err, pattern)
        self.assertNotEqual(outcome.status, 0)
        self.assert_clean()

    def test_ssh_fails(self) -> None:
        self.check("a,nowhere,b", r"nowhere.*Could not resolve")
        self.check("a,stranger@b", r"\bb\b.*Permission denied")

    def test_one_host_lacks_the_program_the_directory_or_sideband(self) -> None:
        (self.lab["a"].tmp / "only").mkdir()
        shutil.copy("/bin/sleep", self.lab["a"].tmp / "only")
        for words, status, cause in [
            (["/tmp/only/sleep"], 127, "/tmp/only/sleep: No such file"),
            (["--wdir", "/tmp/only", "sleep"], 126, "cannot enter /tmp/only"),
        ]:
            outcome = self.launch("-H", "a,b", *words, "600")
            self.assert_fails(outcome, status, f"rank 1 on b could not start: {cause}")
        shutil.rmtree(self.lab["a"].tmp / "only")
        self.lab["b"].run("mount", "-t", "tmpfs", "empty", SIDEBAND.parent)
        self.check("a,b", r"\bb\b.*sideband: not found")

    def test_a_banner_and_a_talkative_login_are_harmless(self) -> None:
        banner = self.write("banner", "Authorised use only\n")
        login = 'ForceCommand=printf "no newline"; eval "$SSH_ORIGINAL_COMMAND"'
        start_sshd(self.lab["a"], "-p", "2222", "-o", f"Banner={banner}", "-o", login)
        self.write("hosts", "a slots=2 port=2222")
        outcome = self.launch("--hostfile", "hosts", *WHERE)
        self.assertEqual((outcome.status, outcome.lines), (0, ["0 a", "1 a"]))


if __name__ == "__main__":
    main()
