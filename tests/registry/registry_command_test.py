"""`sideband registry`, from outside a job and from inside a rank."""

import json
import os
import signal
import unittest

from harness import BUILD, SIDEBAND, Case, Outcome, Process, shell, state_of, wait_until

SCENARIO = BUILD / "tests/registry/scenario"


class Command(Case):
    def running(self) -> Process:
        """A job that lasts until its input is closed."""
        job = self.start(*shell("echo; exec cat"))
        job.out.line()
        return job

    def registry(self, *words: str) -> str:
        status, out, err = self.tool("registry", *words)
        self.assertEqual((status, err), (0, ""))
        return out

    def watching(self, *words: str) -> Process:
        """A watch that has shown the entry `first`, and so is in effect."""
        self.registry("put", *words, "first", "1")
        watch = self.spawn(SIDEBAND, "registry", "watch", *words)
        self.assertRegex(watch.out.line(), r'^existing {.*} first = "1"  \(by a tool\)$')
        return watch

    def test_strings_come_back_as_they_were_put(self) -> None:
        self.running()
        for text in "plain", "two\nlines", "[a,b]", "{}", "-5", "get", "run", "é", "a=b":
            with self.subTest(text):
                self.registry("put", "-t", text, text, text)
                self.assertEqual(self.registry("get", "-t", text, text), text + "\n")
        self.registry("put", "empty", "")
        self.assertEqual(self.registry("get", "empty"), "\n")
        self.registry("put", "--", "--key", "--value")
        self.assertEqual(self.registry("get", "--", "--key"), "--value\n")

    def test_types(self) -> None:
        self.running()
        for kind, text in ("integer", "-7"), ("real", "0.5"), ("bool", "true"):
            self.registry("put", "--type", kind, "-t", "b", "-t", "a", "k", text)
            row = json.loads(self.registry("get", "--json", "-t", "a", "-t", "b", "k"))
            self.assertEqual(
                [row[field] for field in ("segment", "tokens", "key", "type", "value")],
                ["job-1", ["a", "b"], "k", kind, json.loads(text)],
            )

    def test_json_loses_no_value_that_it_cannot_hold(self) -> None:
        self.running()
        self.registry("put", "--type", "real", "k", "inf")
        self.assertEqual(json.loads(self.registry("get", "--json", "k"))["value"], "inf")
        self.registry("put", "k", os.fsdecode(b"a\xff"))
        self.assertEqual(json.loads(self.registry("get", "--json", "k"))["hex"], "61ff")

    def test_dump(self) -> None:
        self.running()
        self.assertEqual(self.registry("dump"), "")
        self.registry("put", "-t", "a", "-t", "two\nlines", "a key", "text")
        self.registry("put", "--segment", "other", "--type", "integer", "k", "1")
        first, second = 'job-1 {a, "two\\nlines"} "a key" = "text"', "other {} k = 1"
        cases: list[tuple[list[str], list[str]]] = [
            ([], [first, second]),
            (["-t", "a"], [first]),
            (["k"], [second]),
            (["--segment", "other"], [second]),
        ]
        for words, expected in cases:
            lines = self.registry("dump", *words).splitlines()
            self.assertEqual([line.split("  (by ")[0] for line in lines], expected)

    def test_get_can_wait(self) -> None:
        self.running()
        waiting = self.spawn(SIDEBAND, "registry", "get", "--wait", "k")
        self.assert_fails(self.tool("registry", "get", "k"), 1, "there is no 'k' of {}")
        outcome = self.tool("registry", "get", "--wait", "--timeout", "10ms", "k")
        self.assert_fails(outcome, 1, "timed out after 10ms")
        self.registry("put", "k", "here")
        self.assertEqual(waiting.finish(), Outcome(0, "here\n"))

    def test_a_watch_shows_all_that_a_job_did_just_before_it_ended(self) -> None:
        job = self.start(SCENARIO, "burst")
        wait_until(lambda: self.tool("registry", "dump").status == 0)
        watch = self.watching("-t", "c")
        self.registry("put", "go", "now")
        status, out, err = watch.finish()
        self.assertEqual((status, err), (0, ""))
        expected = ["added {c} count = 1  (by 1.0)"]
        expected += [f"changed {{c}} count = {n}  (by 1.0)" for n in range(2, 3001)]
        expected += [
            f"erased {{c}} {end}  (by the launcher)" for end in ("count = 3000", 'first = "1"')
        ]
        self.assertEqual(out.splitlines(), expected)
        self.assertEqual(job.finish(), Outcome(0))

    def test_a_stopped_watch_does_not_keep_the_job_and_is_told(self) -> None:
        job = self.running()
        watch = self.watching()
        watch.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(watch.pid) == "T")
        self.assertEqual(job.finish(), Outcome(0))
        watch.send_signal(signal.SIGCONT)
        self.assert_fails(watch.finish(), 1, "the launcher has gone")

    def test_inside_a_rank_no_job_is_named(self) -> None:
        other = self.running()
        script = shell(
            '"$0" registry put -t $SIDEBAND_RANK card "from $SIDEBAND_RANK" &&'
            '"$0" registry get --wait -t $(( (SIDEBAND_RANK + 1) % 3 )) card'
        )
        self.assert_lines(self.launch("-n", "3", *script, SIDEBAND), "from 0", "from 1", "from 2")
        self.assertEqual(self.registry("dump", "--job", str(other.pid)), "")

    def test_choosing_a_job(self) -> None:
        self.assert_fails(self.tool("registry", "dump"), 1, "no job is running")
        first, second = self.running(), self.running()
        self.assert_fails(self.tool("registry", "dump"), 2, "several jobs")
        self.registry("put", "--job", f"{first.pid}.1", "k", "v")
        self.assertEqual(self.registry("get", "--job", str(first.pid), "k"), "v\n")
        self.assertEqual(self.registry("dump", "--job", str(second.pid)), "")
        self.assert_fails(self.tool("registry", "dump", "--job", f"{first.pid}.2"), 1, "no job")

    def test_bad_input(self) -> None:
        self.running()
        cases: list[tuple[list[str], int, str]] = [
            ([], 2, "subcommand"),
            (["get"], 2, "KEY"),
            (["get", "a", "b"], 2, "not expected: b"),
            (["get", "--timeout", "1s", "k"], 2, "--wait"),
            (["get", "--wait", "--timeout", "soon", "k"], 2, "soon"),
            (["put", "k"], 2, "VALUE"),
            (["put", "-t", "", "k", "v"], 2, "it is empty"),
            (["put", "k", "v", "more"], 2, "not expected: more"),
            (["put", "--type", "list", "k", "v"], 2, "list"),
            (["put", "--type", "integer", "k", "1.5"], 2, "not of type integer"),
            (["put", "--type", "integer", "k", "9" * 20], 2, "not of type integer"),
            (["put", "--type", "bool", "k", "yes"], 2, "not of type bool"),
            (["put", "k" * 4097, "v"], 1, "a key has at most 4096 bytes"),
            (["put", "--segment", "sideband.modex", "k", "v"], 2, "read-only"),
            (["watch", "--segment", "job-7"], 1, "only while its job runs"),
        ]
        for words, status, pattern in cases:
            with self.subTest(pattern):
                self.assert_fails(self.tool("registry", *words), status, pattern)
        self.assertEqual(self.registry("dump"), "")


if __name__ == "__main__":
    unittest.main()
