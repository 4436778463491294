"""Everything at once under one launcher, whose processes must then hold no more than before.

It does a few rounds, or with $SOAK_MINUTES goes on for that long on about a quarter of a core.
"""

import json
import os
import signal
import time
import unittest

from gauges import MEMORY, Sample, cpu_seconds, files_in, growth, holdings
from harness import SIDEBAND, Process, parent_of, python, wait_until
from workload import Unprivileged, lines_of

MINUTES = float(os.environ.get("SOAK_MINUTES", 0))
RANKS = 4
FEWEST_ROUNDS = 8
SHARE_OF_A_CORE = 0.25

# Logs, caches and rings take a quarter of this many to fill, and memory says nothing until then.
ROUNDS_FOR_MEMORY = 400


class Soak(Unprivileged):
    placing = ("-H", "localhost:2,a:2")

    def setUp(self) -> None:
        super().setUp()
        # Otherwise the threshold moves, and what large messages leave behind hides small leaks.
        self.environment["MALLOC_MMAP_THRESHOLD_"] = "65536"
        options = "--label", "--checkpoint-dir", "saved", "--output-dir", "out"
        self.job = self.start(*options, "--checkpoint-timeout", "10min", self.soaker, "rank")
        self.orders = 0
        self.carry_out("t", children=0)
        rows = json.loads(self.succeed("status", "--json"))
        ranks = [int(row["pid"]) for row in rows]
        self.watched = {"launcher": self.job.pid, "daemon": self.daemon("a")}
        for host, rank in ("launcher", ranks[0]), ("daemon", ranks[-1]):
            self.watched[f"{host}'s keeper"] = parent_of(rank)
        self.watched.update((f"rank {rank}", pid) for rank, pid in enumerate(ranks))

    def succeed(self, command: str, *words: str) -> str:
        return self.collect(self.spawn(SIDEBAND, command, f"{self.job.pid}.1", *words))

    def collect(self, tool: Process, status: int = 0) -> str:
        outcome = tool.finish()
        self.assertEqual((outcome.status, outcome.err), (status, ""), tool.args)
        return outcome.out

    def carry_out(self, order: str, children: int) -> None:
        """Checks every line that the ranks print for it, and counts those of other jobs."""
        self.job.tell(order)
        due = {f"[{rank}]": lines_of(rank, self.orders) for rank in range(RANKS)}
        while children or any(due.values()):
            try:
                label, _, text = self.job.out.line().partition(" ")
            except AssertionError:
                self.job.kill()
                self.fail(self.job.finish().err)
            self.assertEqual(text, due[label].pop(0) if label in due else "a child's line")
            children -= label not in due
        self.orders += 1

    def round_with_tools(self) -> None:
        job = f"{self.job.pid}.1"
        guest = self.spawn(self.soaker, "tool")
        watch = self.spawn(SIDEBAND, "registry", "watch", "--job", job, "count")
        commands = ("checkpoint", job), ("status", job), ("logs", job), ("ps",)
        tools = [self.spawn(SIDEBAND, *words) for words in commands]
        self.carry_out("t", children=3)
        self.assertIn("count", watch.out.line())
        watch.kill()
        for each in guest, watch:
            self.collect(each, -signal.SIGKILL)
        for each in tools:
            self.assertTrue(self.collect(each), each.args)

    def sample(self) -> Sample:
        found = files_in("session", self.runtime) | files_in("host", self.directory / "hosts")
        found |= files_in("snapshots", self.directory / "saved")
        for title, pid in self.watched.items():
            found |= holdings(title, pid)
        return found

    def rest(self, since: float) -> None:
        used = sum(os.times()[:4]) + sum(map(cpu_seconds, self.watched.values()))
        time.sleep(max(0.0, since + used / SHARE_OF_A_CORE - time.monotonic()))

    def soak(self) -> list[Sample]:
        began = time.monotonic()
        samples: list[Sample] = []
        while len(samples) < FEWEST_ROUNDS or time.monotonic() < began + 60 * MINUTES:
            self.round_with_tools()
            self.carry_out("j", children=6)
            for path in self.directory.glob("out/job-*"):
                path.unlink()
            if MINUTES:
                self.rest(began)
            samples.append(self.sample())
            if len(samples) % 100 == 0:
                memory = [value for gauge, value in samples[-1].items() if MEMORY in gauge]
                print(f"round {len(samples)}, {time.monotonic() - began:.0f} s: {memory} KiB")
        return samples

    def assert_flat(self, samples: list[Sample]) -> None:
        def grown() -> dict[str, tuple[int, int]]:
            # The last round's jobs may still be on their way out.
            samples[-1] = self.sample()
            judges_memory = len(samples) >= ROUNDS_FOR_MEMORY
            return {k: v for k, v in growth(samples).items() if judges_memory or MEMORY not in k}

        try:
            wait_until(lambda: not grown(), 30)
        except AssertionError:
            self.fail(f"these have grown: {grown()}")
        finally:
            quarter = len(samples) // 4
            print(f"{len(samples)} rounds; the least in each quarter:")
            for gauge in samples[0]:
                series = [each[gauge] for each in samples]
                print(f"  {gauge}", *(min(series[n * quarter :][:quarter]) for n in range(4)))

    def test_nothing_grows(self) -> None:
        self.assert_flat(self.soak())
        self.assert_lines(self.job.finish())
        self.collect(self.spawn(SIDEBAND, "snapshots", "saved"))
        for rank in range(RANKS):
            expected = [line for number in range(self.orders) for line in lines_of(rank, number)]
            recorded = (self.directory / f"out/rank-{rank}.stdout").read_text().splitlines()
            self.assertTrue(recorded == expected, rank)
        self.assert_nothing_left()


class Gauges(unittest.TestCase):
    def test_they_see_a_leak(self) -> None:
        script = (
            "kept = []\n"
            "while os.read(0, 1):\n"
            "    kept.append((os.dup(0), os.urandom(100_000)))\n"
            "    os.write(1, b'\\n')"
        )
        leaker = Process(tuple(python(script)))
        self.addCleanup(leaker.discard)
        samples = []
        for _ in range(16):
            leaker.tell("x")
            leaker.out.line()
            samples.append(holdings("it", leaker.pid))
        self.assertEqual(set(growth(samples)), {"it: descriptors", f"it: {MEMORY}"})


if __name__ == "__main__":
    unittest.main()
