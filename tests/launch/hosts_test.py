"""Starting a job on several hosts, and each way in which that can fail."""

import os
import signal
import socket
import unittest
from pathlib import Path

from harness import (
    INTERRUPTED,
    SCENARIO,
    SIDEBAND,
    SLEEPER,
    Case,
    Reader,
    parent_of,
    shell,
    state_of,
    wait_until,
)
from harness import are_gone
from stand_in import OnHosts

WHERE = shell('echo "$SIDEBAND_RANK/$SIDEBAND_SIZE ${STAND_IN-head}"')


class Placement(OnHosts):
    def test_one_rank_for_each_slot(self) -> None:
        outcome = self.launch("-H", "a:2,localhost", "-H", "b", *WHERE)
        self.assert_lines(outcome, "0/4 a", "1/4 a", "2/4 head", "3/4 b")
        self.assertEqual(self.leftovers(), [])

    def test_by_node_and_per_host(self) -> None:
        outcome = self.launch("-H", "a:2,b:2", "--map-by", "node", "-n", "3", *WHERE)
        self.assert_lines(outcome, "0/3 a", "1/3 b", "2/3 a")
        self.assert_lines(self.launch("-H", "a:9,b", "--per-host", "1", *WHERE), "0/2 a", "1/2 b")

    def test_a_host_with_no_slots_given_has_one_for_each_of_its_cpus(self) -> None:
        self.write("hostfile", "a\r\nb slots=2\r\n")
        self.before("a", f"taskset -pc {min(os.sched_getaffinity(0))} $$")
        self.assert_lines(self.launch("--hostfile", "hostfile", *WHERE), "0/3 a", "1/3 b", "2/3 b")

    def test_only_hosts_that_get_ranks_get_daemons(self) -> None:
        hosts = f"{socket.gethostname()},a,b"
        self.assert_lines(self.launch("-H", hosts, "-n", "2", *WHERE), "0/2 head", "1/2 a")
        self.assertEqual(self.started(), ["a"])

    def test_a_pbs_allocation_is_picked_up(self) -> None:
        nodes = self.write("nodes", "a\na\nb\n")
        self.environment.update(PBS_ENVIRONMENT="PBS_BATCH", PBS_JOBID="7", PBS_NODEFILE=str(nodes))
        self.assert_lines(self.launch(*WHERE), "0/3 a", "1/3 a", "2/3 b")

    def test_a_dry_run_starts_nothing(self) -> None:
        outcome = self.launch("--dry-run", "-H", "a:2,b", "--map-by", "node", "true")
        self.assert_lines(outcome, "rank 0 on a: true", "rank 1 on b: true", "rank 2 on a: true")
        self.assertEqual(self.started(), [])

    def test_ranks_get_the_environment_the_directory_and_the_settings(self) -> None:
        self.environment.update(GREETING="it's $HOME", HOSTNAME="the head's")
        show = shell(
            'echo "$GREETING,$PWD,$SIDEBAND_HOST,$SIDEBAND_PLAINTEXT,$(printenv HOSTNAME)"'
        )
        outcome = self.launch("-H", "a", "--plaintext", *show)
        self.assert_lines(outcome, f"it's $HOME,{self.directory},a,true,")

    def test_what_slurm_grants_a_node_beats_what_the_launcher_has(self) -> None:
        self.environment.update(CUDA_VISIBLE_DEVICES="0", SLURM_CPUS_ON_NODE="1")
        own = "CUDA_VISIBLE_DEVICES=2,3 SLURM_CPUS_ON_NODE=8"
        self.before("a", f'set -- env SLURM_STEP_ID=0 {own} "$@"')
        self.before("b", f'set -- env {own} "$@"')
        show = shell('echo "$SIDEBAND_HOST $CUDA_VISIBLE_DEVICES $SLURM_CPUS_ON_NODE"')
        self.assert_lines(self.launch("-H", "a,b", *show), "a 2,3 8", "b 0 1")

    def test_child_jobs_take_the_free_slots(self) -> None:
        child = f"CHILD={WHERE[-1]}"
        outcome = self.launch(
            "-H", "localhost,a", "-n", "1", "-x", child, SCENARIO, "abandons_child"
        )
        self.assert_lines(outcome, "0/1 a")

    def test_tools_work_inside_a_rank_on_another_host(self) -> None:
        elsewhere = f"SIDEBAND_RUNTIME_DIR={self.directory}"
        outcome = self.launch("-H", "a", "-x", elsewhere, SIDEBAND, "ps")
        self.assertRegex(outcome.out, rf"\n{self.daemon('a')}\.1 +running ")

    def test_a_remote_program_stays_one_word(self) -> None:
        odd = self.directory / "it's $(touch made) `x`;"
        odd.symlink_to(SIDEBAND)
        self.assert_lines(self.launch("-H", "a", "--remote-program", odd, *WHERE), "0/1 a")

    def test_the_secret_goes_by_standard_input_alone(self) -> None:
        job = self.start("-H", "a", *SLEEPER)
        job.out.pids(1)
        secret = next(self.runtime.iterdir()).joinpath("secret").read_bytes()
        (session,) = self.directory.glob("hosts/a/*")
        self.assertEqual(session.stat().st_mode & 0o777, 0o700)
        self.assertEqual((session / "secret").read_bytes(), secret)
        daemon = Path(f"/proc/{self.daemon('a')}")
        self.assertEqual((daemon / "cmdline").read_text(), f"{SIDEBAND.resolve()}\0daemon\0")
        self.assertEqual((daemon / "environ").read_text().count("SIDEBAND_"), 1)


class Tree(OnHosts):
    def test_a_daemon_waits_for_orders_that_come_late(self) -> None:
        script = """
mkfifo "$here/late"
exec 3<&0
{ until test -e "$here/go"; do sleep 0.02; done; exec cat <&3; } >"$here/late" &
exec <"$here/late" 3<&-"""
        self.before("a", script)
        job = self.start("-H", "a", "echo", "started")
        daemon = self.daemon("a")
        wait_until(lambda: "sideband" in Path(f"/proc/{daemon}/comm").read_text())
        wait_until(lambda: state_of(daemon) == "S")
        self.write("go", "")
        self.assert_lines(job.finish(), "started")

    def test_the_head_starts_and_hears_only_its_children(self) -> None:
        def sockets(pid: int) -> int:
            links = [os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir()]
            return sum(link.startswith("socket:") for link in links)

        counts = []
        for size in 2, 14:
            job = self.start("-H", f"n[1-{size}]", "--fan-out", "2", *SLEEPER)
            job.out.pids(size)
            counts.append(sockets(job.pid))
            for number in range(1, size + 1):
                starter = parent_of(parent_of(self.record(f"n{number}")[1]))
                parent = (number - 1) // 2
                self.assertEqual(starter, self.daemon(f"n{parent}") if parent else job.pid)
            job.terminate()
            self.assertEqual(job.finish().status, 143)
        self.assertEqual(counts[0], counts[1])

    def test_concurrent_starts_are_capped(self) -> None:
        os.mkfifo(self.directory / "gate")
        gate = os.open(self.directory / "gate", os.O_RDWR)
        self.addCleanup(os.close, gate)
        for number in range(1, 35):
            self.before(f"n{number}", 'read go <"$here/gate"')
        job = self.start("-H", "n[1-34]", "--fan-out", "34", "true")
        wait_until(lambda: len(self.started()) >= 32)
        # Asking the head shows that it has had its turn to start more.
        self.tool("ps")
        self.assertEqual(len(self.started()), 32)
        os.write(gate, b"\n" * 34)
        self.assert_lines(job.finish())


class DefaultAgents(Case):
    def words_of(self, agent: str, *options: str) -> str:
        self.write(f"bin/{agent}", '#!/bin/sh\necho "$*"; exit 1', 0o755)
        self.environment["PATH"] = f"{self.directory}/bin:{self.environment['PATH']}"
        self.environment["SIDEBAND_INTERFACE_INCLUDE"] = "lo"
        outcome = self.launch(*options, "--remote-program", "/a b/sideband", "true")
        return outcome.err.partition("status 1: ")[2].strip()

    def test_ssh(self) -> None:
        self.write("hostfile", "me@a port=2222 slots=1")
        words = self.words_of("ssh", "--hostfile", "hostfile")
        options = "-x -T -o BatchMode=yes -o ServerAliveInterval=30"
        self.assertEqual(words, f"{options} -p 2222 me@a '/a b/sideband' daemon")

    def test_srun_inside_an_allocation(self) -> None:
        self.environment.update(SLURM_JOB_ID="7", SLURM_JOB_NODELIST="n1", SLURM_TASKS_PER_NODE="2")
        self.assertRegex(self.words_of("srun"), "--nodelist=n1 .* -- /a b/sideband daemon$")


class FailedStarts(OnHosts):
    """Host d is started by host a."""

    placing = ("-H", "a,b,c,d", "--fan-out", "2")

    def check(self, script: str, pattern: str, *options: str) -> None:
        self.before("d", script)
        outcome = self.launch(*options, "touch", "ran")
        self.assert_fails(outcome, 1, rf"^sideband: no daemon started on d from \S+: {pattern}\n$")
        self.assertFalse((self.directory / "ran").exists())
        self.assert_all_clear()

    def test_the_agent_fails(self) -> None:
        self.check("echo No route >&2; exit 255", "its agent exited with status 255: No route")

    def test_what_a_failed_agent_left_running_is_ended(self) -> None:
        self.check('sleep 600 & echo $! >"$here/pid-left"; exit 255', "its agent exited .* 255")

    def test_the_agent_succeeds_with_no_daemon(self) -> None:
        self.check("exit 0", "its agent exited with status 0")

    def test_the_agent_hangs(self) -> None:
        script = "trap '' TERM; echo Password:; exec sleep 600"
        self.check(script, "its agent has brought none in 2s: Password:", "--start-timeout", "2s")

    def test_the_remote_program_is_missing(self) -> None:
        self.check("set /no/sideband daemon", "its agent exited with status 127: .*/no/sideband.*")

    def test_the_versions_differ(self) -> None:
        script = 'sed "1s/^sideband [0-9]/sideband 9/" | "$@"; exit'
        self.check(script, r".*: sideband: this is version \S+, and the launcher is 9\S+")

    def test_the_agent_passes_no_input(self) -> None:
        self.check("exec </dev/null", ".*on standard input, and none came")

    def test_a_failure_does_not_wait_for_a_host_that_hangs(self) -> None:
        self.before("b", "exec sleep 600")
        self.check("exit 255", "its agent exited with status 255", "--start-timeout", "10min")

    def test_a_daemon_that_gets_no_answer_says_so_and_leaves(self) -> None:
        self.before("a", 'until test -e "$here/go"; do sleep 0.02; done')
        job = self.start("-n", "1", "--start-timeout", "2s", "true")
        daemon = self.daemon("a")
        self.silence(job.pid)
        self.write("go", "")
        wait_until(lambda: are_gone([daemon]))
        job.send_signal(signal.SIGCONT)
        self.assert_fails(
            job.finish(), 1, r"no daemon started on a: .*no answer from 127\.0\.0\.1:"
        )
        self.assert_all_clear()

    def test_a_banner_is_harmless(self) -> None:
        self.before("a", "echo Welcome; head -c 300000 /dev/zero >&2")
        self.assert_lines(self.launch("true"))

    def test_the_agent_does_not_exist(self) -> None:
        outcome = self.launch("--agent", "/no/agent", "true")
        self.assert_fails(outcome, 1, "on a: its agent could not start: /no/agent: No such file")

    def test_the_program_is_missing_on_one_host(self) -> None:
        self.write(
            "job.json",
            '{"programs": [{"command": ["sleep", "600"], "count": 3}, {"command": ["/no"]}]}',
        )
        outcome = self.launch("--job", "job.json")
        self.assert_fails(outcome, 127, "rank 3 on d could not start: /no: No such file")
        self.assert_all_clear()

    def test_the_directory_is_missing(self) -> None:
        outcome = self.launch("-n", "1", "--wdir", "/no/where", "true")
        self.assert_fails(outcome, 126, "rank 0 on a could not start: cannot enter /no/where")

    def test_an_agent_may_tidy_up_when_its_launcher_is_killed(self) -> None:
        self.before("a", """trap 'rm "$here/mess"; exit' TERM; : >"$here/mess"; sleep 600 & wait""")
        job = self.start("true")
        wait_until((self.directory / "mess").exists)
        job.kill()
        self.assert_all_clear()
        self.assertFalse((self.directory / "mess").exists())

    def test_a_slow_start_can_be_ended(self) -> None:
        self.before("d", "exec sleep 600")
        for number, status in (signal.SIGINT, INTERRUPTED), (signal.SIGKILL, -9):
            (self.directory / "pid-d").unlink(missing_ok=True)
            job = self.start("true")
            self.daemon("d")
            job.send_signal(number)
            self.assertEqual(job.finish().status, status)
            self.assert_all_clear()
        # Few enough that all are named, even if none is ready by then.
        self.placing = ("-H", "a,b,d", "--fan-out", "2")
        outcome = self.launch("--timeout", "300ms", "true")
        self.assert_fails(outcome, 124, "the start timed out after 300ms: .* waiting for .*d")

    def test_a_signal_for_the_ranks_waits_for_them(self) -> None:
        self.before("d", 'until test -e "$here/go"; do sleep 0.02; done')
        job = self.start("sleep", "600")
        self.daemon("d")
        job.send_signal(signal.SIGUSR1)
        self.tool("ps")
        self.write("go", "")
        self.assert_fails(job.finish(), 128 + signal.SIGUSR1, "SIGUSR1")

    def test_a_checkpoint_signal_does_not_end_the_start(self) -> None:
        self.before("d", 'until test -e "$here/go"; do sleep 0.02; done')
        job = self.start("--checkpoint-dir", "ck", "--checkpoint-signal", "ALRM", "true")
        self.daemon("d")
        job.send_signal(signal.SIGALRM)
        self.tool("ps")
        self.write("go", "")
        self.assertEqual(job.finish().status, 0)

    def test_a_terminal_shows_the_progress(self) -> None:
        master, terminal = os.openpty()
        self.addCleanup(os.close, master)
        self.addCleanup(os.close, terminal)
        self.before("d", 'until test -e "$here/go"; do sleep 0.02; done')
        job = self.start("true", stderr=terminal)
        screen = Reader(master)
        screen.until("sideband: 3 of 4 hosts are ready; waiting for d")
        self.write("go", "")
        self.assert_lines(job.finish())
        os.write(terminal, b"end")
        self.assertTrue(screen.until("end").endswith("\r\033[K"))

    def test_bad_options(self) -> None:
        for option, value, pattern in [
            ("-H", "-oProxyCommand=x", "-oProxyCommand"),
            ("--agent", "'ssh", "a quote is not closed"),
            ("--fan-out", "0", "the least is 1"),
            ("--heartbeat-timeout", "1ms", "at least 100ms"),
            ("--map-by", "core", "expected slot or node"),
        ]:
            self.assert_fails(self.launch(option, value, "true"), 2, pattern)
        self.assertEqual(self.started(), [])


if __name__ == "__main__":
    unittest.main()
