"""Messaging between the ranks of a real job, and what a job exposes."""

import base64
import os
import stat
import sys
import unittest
from pathlib import Path

from harness import SCENARIO, Case, parent_of, shell, wait_until


class Messaging(Case):
    def test_every_pair_first_sends_at_once(self) -> None:
        for transport in ["auto", "tcp"] * 10:
            self.environment["SIDEBAND_TRANSPORT"] = transport
            self.assert_lines(self.launch("-n", "8", SCENARIO, "all_pairs"))

    def check_survivors(self, scenario: str, size: int) -> None:
        outcome = self.launch("-n", str(size), "--keep-going", "--grace=0", SCENARIO, scenario)
        self.assert_fails(outcome, 137, r"^sideband: rank 1 on \S+ was killed by signal 9 \S+\n$")
        self.assertEqual(outcome.lines, ["survived"] * (size - 1))

    def test_a_rank_is_killed_while_others_wait_on_it_or_send_to_it(self) -> None:
        self.check_survivors("killed_peer", 4)

    def test_a_killed_rank_is_lost_though_its_child_holds_its_sockets(self) -> None:
        self.check_survivors("killed_after_fork", 2)

    def test_departures(self) -> None:
        self.assert_lines(self.launch("-n", "4", SCENARIO, "departures"))

    def test_a_wildcard_receive_fails_only_when_all_have_gone(self) -> None:
        self.assert_lines(self.launch("-n", "3", SCENARIO, "wildcard"))

    def test_a_send_to_an_unknown_name_fails_each_time(self) -> None:
        self.assert_lines(self.launch("-n", "2", SCENARIO, "unknown_names"))

    def test_a_rank_may_compute_past_the_handshake_deadline(self) -> None:
        self.environment["SIDEBAND_HANDSHAKE_TIMEOUT"] = "100ms"
        self.assert_lines(self.launch("-n", "3", SCENARIO, "computes_first"))
        late = shell('test $SIDEBAND_RANK = 1 && sleep 0.3; exec "$0" all_pairs')
        self.assert_lines(self.launch("-n", "3", *late, SCENARIO))

    def test_system_and_fork_during_traffic(self) -> None:
        self.assert_lines(self.launch("-n", "2", "--no-mpi", SCENARIO, "forks"))

    def test_only_one_program_can_join_as_a_rank(self) -> None:
        outcome = self.launch(*shell('"$0" all_pairs && "$0" all_pairs'), SCENARIO)
        self.assert_fails(outcome, 1, "cannot join the job as 1.0")

    def test_a_rank_with_a_damaged_environment_does_not_run_alone(self) -> None:
        outcome = self.launch("-n", "2", "env", "-u", "SIDEBAND_SESSION", SCENARIO, "all_pairs")
        self.assert_fails(outcome, 1, "SIDEBAND_SESSION is not set")


class Exposure(Case):
    def setUp(self) -> None:
        super().setUp()
        self.environment["SIDEBAND_LOG"] = "debug"
        self.job = self.start("-n", "2", SCENARIO, "idle")
        ranks = self.job.out.pids(2)
        keeper = parent_of(ranks[0])
        self.processes = [*ranks, keeper, parent_of(keeper), self.job.pid]

    def test_the_secret_is_only_in_a_private_file(self) -> None:
        (session,) = self.runtime.iterdir()
        self.assertEqual(stat.S_IMODE(session.stat().st_mode), 0o700)
        self.assertEqual(stat.S_IMODE((session / "secret").stat().st_mode), 0o600)
        secret = (session / "secret").read_bytes()
        shown = b"".join(
            Path(f"/proc/{pid}/{part}").read_bytes()
            for pid in self.processes
            for part in ("cmdline", "environ")
        )
        self.job.terminate()
        shown += os.fsencode(self.job.finish().err)
        self.assertIn(b"SIDEBAND_RANK=1", shown)
        self.assertIn(b"listening as", shown)
        start = secret[:12]
        for form in start, start.hex().encode(), base64.b64encode(start):
            self.assertNotIn(form.lower(), shown.lower())

    def test_every_socket_is_on_loopback_or_a_unix_one(self) -> None:
        def rows(table: str) -> list[list[str]]:
            return [row.split() for row in Path("/proc/net", table).read_text().splitlines()[1:]]

        links = [
            os.readlink(fd) for pid in self.processes for fd in Path(f"/proc/{pid}/fd").iterdir()
        ]
        sockets = {link[8:-1] for link in links if link.startswith("socket:[")}
        loopback = f"{int.from_bytes(bytes([127, 0, 0, 1]), sys.byteorder):08X}:"

        def are_all_local() -> bool:
            local = {row[6] for row in rows("unix")}
            return sockets <= local | {row[9] for row in rows("tcp") if row[1].startswith(loopback)}

        self.assertTrue(sockets)
        # The kernel's tables can skip a row while other programs change them.
        wait_until(are_all_local)


if __name__ == "__main__":
    unittest.main()
