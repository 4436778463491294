"""The examples do what they say. Those that need more are run by the tests of their topics."""

import unittest

from harness import BUILD, SLEEPER, Case, Outcome, are_gone, shell, wait_until

EXAMPLES = BUILD / "examples"


class Examples(Case):
    def test_ring(self) -> None:
        self.assert_lines(self.launch("-n", "4", EXAMPLES / "ring"), "4 hops")
        self.assert_lines(self.spawn(EXAMPLES / "ring").finish(), "1 hops")

    def test_tour(self) -> None:
        lines = ["task 17 is taken"]
        for rank in range(2):
            lines += [
                f"step 7: wind is 2.5 at 1.{rank}",
                f"12 bytes that start with {rank}",
                "the numbers add up to 500500",
                "no news",
                f"1.{rank} is on port {4000 + rank}",
                "hello",
                f"2.{rank} wrote hello",
            ]
        self.assert_lines(self.launch("-n", "2", EXAMPLES / "tour"), *lines)

    def test_saved_threads(self) -> None:
        program = EXAMPLES / "saved_threads"
        self.assert_lines(self.spawn(program, "100").finish(), *["100 steps add up to 4950"] * 2)

        # The first run never ends by itself, and the second only prints what it has restored.
        job = self.start("--checkpoint-dir", "saved", program, str(2**64 - 1))
        wait_until(lambda: self.tool("checkpoint", "--term").status == 0)
        self.assertEqual(job.finish().status, 75)
        outcome = self.launch("--checkpoint-dir", "saved", "--resume", program, "0")
        self.assertEqual((outcome.status, outcome.err), (0, "went on from a snapshot\n"))
        counts = [int(line.split()[0]) for line in outcome.lines]
        sums = [f"{n} steps add up to {n * (n - 1) // 2 % 2**64}" for n in counts]
        self.assertEqual((len(counts), outcome.lines), (2, sums))

    def test_two_endpoints(self) -> None:
        status, out, _ = self.spawn(EXAMPLES / "two_endpoints").finish()
        self.assertEqual((status, out.splitlines()[-1]), (0, "6 x 7 = 42"))

    def test_word_count(self) -> None:
        files = [self.write("a", "The cat, the hat"), self.write("b", "the end\n")]
        for count in "1", "4":
            status, out, _ = self.launch("-n", count, EXAMPLES / "word_count", *files)
            summary = ["6 words, 4 different, in 2 files", "       3 the"]
            self.assertEqual((status, out.splitlines()[:2]), (0, summary))
        outcome = self.launch("-n", "2", EXAMPLES / "word_count", "missing")
        self.assert_fails(outcome, 1, r"(?s)cannot read missing.*rank 1 on \S+ exited")

    def test_spawn(self) -> None:
        self.assert_lines(self.launch(EXAMPLES / "spawn"), "1 + 4 + 9 = 14")

    def test_custom_launcher(self) -> None:
        launcher = EXAMPLES / "custom_launcher"
        self.assertEqual(self.spawn(launcher, "3", EXAMPLES / "ring").finish().out, "[0] 3 hops\n")
        outcome = self.spawn(launcher, "1", *shell("cat; exit 3")).finish(b"in\n")
        self.assertEqual(outcome, Outcome(3, "[0] in\n", "rank 0 exited with status 3\n"))
        self.assert_fails(self.spawn(launcher, "1", "missing").finish(), 127, "could not start")
        self.assert_fails(self.spawn(launcher, "none", "true").finish(), 2, "at least 1")

        job = self.spawn(launcher, "1", *SLEEPER)
        rank = int(job.out.line().split()[1])
        job.terminate()
        self.assert_fails(job.finish(), 143, "SIGTERM")
        self.assertTrue(are_gone([rank]))

    def test_task_farm(self) -> None:
        commands = [
            "# The first can end only while the second runs.",
            "until test -e flag; do sleep 0.01; done; echo waited",
            "test -e flag || { touch flag; exit 1; }; echo retried",
            "",
            "echo hopeless; exit 5",
        ]
        farm = EXAMPLES / "task_farm"
        outcome = self.spawn(farm, self.write("tasks", "\r\n".join(commands)), "2", "2").finish()
        self.assertEqual(outcome.lines, ["hopeless", "hopeless", "retried", "waited"])
        self.assert_fails(outcome, 1, "attempt 2 gave status 5.*\n1 of 3 commands failed")
        self.assert_fails(self.spawn(farm, "missing").finish(), 2, "cannot read missing")

    def test_the_task_farm_outlives_its_keeper(self) -> None:
        tasks = self.write("tasks", "mkdir once 2>&- && kill -KILL $PPID && sleep 600; echo again")
        outcome = self.spawn(EXAMPLES / "task_farm", tasks).finish()
        self.assertEqual(outcome.out, "again\n")
        self.assert_fails(outcome, 0, "attempt 1 gave status")


if __name__ == "__main__":
    unittest.main()
