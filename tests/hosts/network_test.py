"""Networks as they come, what can be seen on them, and how they fail."""

import contextlib
import re
import socket
import time
from collections.abc import Iterator
from pathlib import Path

import lab
import servers
from harness import Outcome, are_gone, wait_until
from lab_case import IPV4, IPV6, LabCase, main, nft_table
from programs import EVERYTHING, HOSTS_SCENARIO, lines_of_everything

EVERY_PROTOCOL = socket.htons(3)
SO_RCVBUFFORCE = 33
WATCHFUL = ("--heartbeat-timeout", "1s")


class Topologies(LabCase):
    def check(self, hosts: str = "a,b,c,d") -> None:
        self.start_sshd()
        outcome = self.launch("-H", hosts, "--per-host", "2", "--fan-out", "2", *EVERYTHING)
        self.assert_everything_worked(outcome, 8)

    def test_ipv4_only(self) -> None:
        for host in self.lab.hosts.values():
            host.run("sh", "-c", "echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6")
        self.lab.connect("eth0", IPV4 + "/24")
        self.lab.publish_names(IPV4)
        self.check()

    def test_ipv6_only(self) -> None:
        self.lab.connect("eth0", IPV6 + "/64")
        self.lab.publish_names(None)
        self.check("fd77::2,fd77::3,fd77::4,fd77::5")

    def test_names_that_only_ssh_knows(self) -> None:
        self.lab.connect("eth0", IPV4 + "/24")
        self.lab.publish_names(None)
        aliases = (f"Host {n}\nHostName {self.lab.address_of(n, IPV4)}\n" for n in self.names)
        servers.SSH_ALIASES.write_text("".join(aliases))
        self.addCleanup(servers.SSH_ALIASES.unlink)
        self.check()

    def test_interfaces_that_are_dead_or_reach_only_some_hosts(self) -> None:
        self.lab.connect("dead0", "10.1.0.{}/24")
        self.filter_packets("; ".join(f'iifname "{name}-dead0" drop' for name in self.names))
        self.lab.connect("some0", "10.2.0.{}/24", names=("a", "c"))
        self.lab.connect("eth0", IPV4 + "/24")
        self.lab.publish_names(IPV4)
        self.check()

    def test_the_same_private_address_and_ports_on_every_host(self) -> None:
        for host in self.lab.hosts.values():
            host.run("ip", "link", "add", "docker0", "type", "bridge")
            host.add_addresses("docker0", ["172.17.0.1/16"])
        self.lab.connect("eth0", IPV4 + "/24")
        self.lab.publish_names(IPV4)
        # A first try at a peer then reaches another process of the same job.
        self.environment["SIDEBAND_PORT_RANGE"] = "40000-40020"
        self.check()

    def test_interface_include_keeps_the_job_to_one_network(self) -> None:
        self.lab.connect("eth0", IPV4 + "/24")
        self.lab.connect("fast0", "10.2.0.{}/24")
        self.lab.publish_names(IPV4)
        self.start_sshd()
        self.environment["SIDEBAND_INTERFACE_INCLUDE"] = "fast*"
        with wiretap("a-eth0") as slow, wiretap("a-fast0") as fast:
            outcome = self.launch("-H", "a,b", "--plaintext", *EVERYTHING)
        self.assert_everything_worked(outcome, 2)
        self.assertEqual((b"canary" in slow, b"canary" in fast), (False, True))


@contextlib.contextmanager
def wiretap(port: str) -> Iterator[bytearray]:
    """By the end, holds every packet that passed a port of the switch."""
    seen = bytearray()
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, EVERY_PROTOCOL) as tap:
        tap.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 256 << 20)
        tap.bind((port, 0))
        yield seen
        with contextlib.suppress(BlockingIOError):
            while True:
                seen += tap.recv(1 << 17, socket.MSG_DONTWAIT)


class Connected(LabCase):
    def setUp(self) -> None:
        super().setUp()
        self.connect()


class Privacy(Connected):
    def words_on_the_wire(self, *options: str) -> set[bytes]:
        with wiretap("a-eth0") as seen:
            outcome = self.launch("-H", "a,b", "-x", "WORD=variable-canary", *options, *EVERYTHING)
        self.assert_everything_worked(outcome, 2)
        self.assertGreater(len(seen), 600_000)
        return set(re.findall(rb"(message|modex|registry|output|variable)-canary", seen))

    def test_nothing_can_be_read_unless_plaintext_is_asked_for(self) -> None:
        self.assertEqual(self.words_on_the_wire(), set())
        everything = {b"message", b"modex", b"registry", b"output", b"variable"}
        self.assertLessEqual(everything, self.words_on_the_wire("--plaintext"))

    def test_memory_is_shared_within_a_host_and_not_between_hosts(self) -> None:
        def writable_shared_files(pid: int) -> set[tuple[str, str]]:
            rows = map(str.split, Path(f"/proc/{pid}/maps").read_text().splitlines())
            return {(r[3], r[4]) for r in rows if r[1] == "rw-s" and "io_uring" not in r[-1]}

        for hosts, is_shared in ("a,b", False), ("c:2", True):
            job = self.start("-H", hosts, HOSTS_SCENARIO, "busy_pair")
            one, other = map(writable_shared_files, job.out.pids(2))
            self.assertEqual(bool(one & other), is_shared, hosts)


class Faults(Connected):
    def test_a_silent_host_ends_the_job_and_kills_its_own_ranks(self) -> None:
        job = self.start("-H", "a,b,c", *WATCHFUL, HOSTS_SCENARIO, "wait_for_first")
        ranks = job.out.pids(3)
        self.cut_off("c")
        outcome = job.finish()
        self.assertRegex(outcome.err, r"\bc\b")
        self.assertNotEqual(outcome.status, 0)
        wait_until(lambda: are_gone(ranks))
        self.assert_clean("front", "a", "b")
        # Its sshd cannot know, and stays.
        wait_until(lambda: set(self.lab["c"].leftovers()) <= {"sshd"})

    def test_with_keep_going_the_hosts_below_a_silent_one_carry_on(self) -> None:
        chain = ("-H", "a,b,c,d", "--fan-out", "1", "--keep-going", *WATCHFUL)
        job = self.start(*chain, HOSTS_SCENARIO, "outlive_second")
        ranks = job.out.pids(4)
        self.cut_off("b")
        outcome = job.finish()
        self.assertEqual(len(outcome.lines), 3, outcome)
        for line in outcome.lines:
            self.assertRegex(line, r"peer 1\.1 .*\bb\b")
        self.assertNotEqual(outcome.status, 0)
        wait_until(lambda: are_gone(ranks))

    def test_all_ranks_end_when_the_launcher_is_cut_off(self) -> None:
        job = self.start(
            "-H", "a,b,c", "--fan-out", "2", *WATCHFUL, HOSTS_SCENARIO, "wait_for_first"
        )
        ranks = job.out.pids(3)
        self.cut_off("front")
        self.assertNotEqual(job.finish().status, 0)
        wait_until(lambda: are_gone(ranks))

    def test_a_short_outage_and_a_long_computation_are_harmless(self) -> None:
        job = self.start("-H", "a,b", "--heartbeat-timeout", "2s", HOSTS_SCENARIO, "first_computes")
        self.assertEqual(job.out.line(), "served")
        self.cut_off("a")
        time.sleep(0.3)
        self.heal()
        time.sleep(2.5)
        self.write("go", "")
        self.assert_lines(job.finish(), *lines_of_everything(2))

    def test_a_slow_link_full_of_output_is_not_silence(self) -> None:
        limit = ("tbf", "rate", "4mbit", "burst", "16k", "latency", "100ms")
        lab.run("tc", "qdisc", "add", "dev", "front-eth0", "root", *limit)
        flood = ("head", "-c", "1000000", "/dev/zero")
        outcome = self.launch("-H", "a,b", "--heartbeat-timeout", "2s", *flood)
        self.assertEqual((outcome.status, outcome.err, outcome.out.count("\0")), (0, "", 2_000_000))

    def test_a_firewall_at_the_launcher_is_named_and_leaves_no_daemon(self) -> None:
        self.lab["front"].run("nft", nft_table("inet", "input", "tcp flags == syn drop"))
        outcome = self.launch("-H", "a,b", "--start-timeout", "3s", "true")
        self.assert_fails(outcome, 1, r"no daemon started on [ab].*10\.77\.0\.1")
        self.assert_clean()

    def test_a_reset_between_living_ranks_is_a_loss_on_both_sides(self) -> None:
        job = self.start("-H", "a,b", HOSTS_SCENARIO, "counting")
        ports = ", ".join(set(re.findall(r":(\d+)(?:,|$)", ",".join(job.out.lines(2)))))
        reset = "tcp flags & rst == 0 reject with tcp reset"
        rules = f"tcp sport {{ {ports} }} {reset}; tcp dport {{ {ports} }} {reset}"
        self.lab["a"].run("nft", nft_table("inet", "input", rules))
        self.assertEqual(job.finish(), Outcome(0, "lost\nlost\n"))


if __name__ == "__main__":
    main()
