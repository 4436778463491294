"""What `sideband run` starts, and what it refuses."""

import json
import os
import re
import resource
import socket
import unittest
from typing import Callable

from harness import SIDEBAND, Case, Outcome, python, shell

AWKWARD = ["", "a b", "'\"", "$HOME", ":", "--", "x\ny", "-n", "[a,b]", "*", os.fsdecode(b"\xff")]


def open_files(soft: int, hard: int) -> Callable[[], None]:
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


class Programs(Case):
    def test_more_ranks_than_cores_each_know_their_place(self) -> None:
        outcome = self.launch("-n", "64", *shell("echo $SIDEBAND_RANK/$SIDEBAND_SIZE"))
        self.assert_lines(outcome, *(f"{rank}/64" for rank in range(64)))

    def test_arguments_arrive_byte_for_byte(self) -> None:
        words = [*AWKWARD, "x" * 100_000]
        expected = "".join(f"<{word}>" for word in words)
        self.assertEqual(self.launch("printf", "<%s>", *words), Outcome(0, expected))

    def test_variables_arrive_byte_for_byte(self) -> None:
        value = "=".join(AWKWARD)
        self.environment.update(INHERITED=value, NAMED=value, GIVEN="old")
        options = ["-x", "NAMED", "-x", f"GIVEN={value}", "-x", "EMPTY="]
        outcome = self.launch(*options, "printenv", "INHERITED", "NAMED", "GIVEN", "EMPTY")
        self.assertEqual(outcome, Outcome(0, f"{value}\n" * 3 + "\n"))

    def test_options_end_at_the_program(self) -> None:
        outcome = self.launch("-n2", "--grace=1s", "echo", "--label", "--help")
        self.assert_lines(outcome, *["--label --help"] * 2)
        self.write("--label", "#!/bin/sh\necho ran", 0o755)
        self.assert_lines(self.launch("-x", "PATH=.", "--", "--label"), "ran")

    def test_path_is_searched_as_a_shell_would(self) -> None:
        self.write("data/tool", "not a program")
        self.write(" bin /tool", "#!/bin/sh\necho in bin", 0o755)
        self.write("tool", "#!/bin/sh\necho here", 0o755)
        self.assert_lines(self.launch("-x", "PATH=data: bin :", "tool"), "in bin")
        self.assert_lines(self.launch("-x", "PATH=data:", "tool"), "here")

    def test_working_directory(self) -> None:
        self.write("where", "#!/bin/sh\npwd -P; echo $PWD", 0o755)
        self.assert_lines(self.launch("--wdir", "run", "./where"), *[str(self.runtime)] * 2)

    def test_each_program_is_the_first_of_its_name_on_the_path(self) -> None:
        for path in "early/both", "late/both", "late/one":
            self.write(path, f"#!/bin/sh\necho {path}\n", 0o755)
        programs = [{"command": [name], "count": 2} for name in ("one", "both")]
        job = self.write("job.json", json.dumps({"programs": programs}))
        outcome = self.launch("-x", "PATH=early:late", "--job", job)
        self.assert_lines(outcome, *["late/one", "early/both"] * 2)

    def test_a_rank_inherits_no_blocked_signal_and_no_descriptor_but_pmis(self) -> None:
        masks = self.launch("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status")
        self.assert_lines(masks, "SigBlk:\t" + "0" * 16, "SigIgn:\t" + "0" * 16)
        self.assert_lines(self.launch("ls", "/proc/self/fd"), "0", "1", "2", "3", "20")

    def test_a_rank_can_run_the_command_itself(self) -> None:
        outcome = self.launch("-n", "2", SIDEBAND, "run", "-n", "3", "printenv", "SIDEBAND_SIZE")
        self.assert_lines(outcome, *["3"] * 6)

    def test_dry_run_starts_nothing(self) -> None:
        outcome = self.launch("--dry-run", "-n", "2", "-x", "A=1", "--wdir", ".", "touch", "a b")
        plan = f'on {socket.gethostname()} in .: A=1 touch "a b"'
        self.assert_lines(outcome, f"rank 0 {plan}", f"rank 1 {plan}")
        self.assertFalse((self.directory / "a b").exists())

    def test_binding(self) -> None:
        def cpus(kind: str) -> list[set[int]]:
            report = python("print(list(os.sched_getaffinity(0)))")
            outcome = self.launch("-n", "2", "--bind-to", kind, *report)
            self.assertEqual((outcome.status, len(outcome.lines)), (0, 2), outcome.err)
            return [set(json.loads(line)) for line in outcome.lines]

        allowed = os.sched_getaffinity(0)
        self.assertEqual(cpus("none"), [allowed] * 2)
        if not os.environ.get("HAS_HWLOC"):
            return self.assert_fails(self.launch("--bind-to", "core", "true"), 1, "needs hwloc")
        first, second = cpus("core")
        self.assertTrue(first.isdisjoint(second) or first == second == allowed)
        for core in first, second:
            with open(f"/sys/devices/system/cpu/cpu{min(core)}/topology/thread_siblings") as mask:
                siblings = int(mask.read().replace(",", ""), 16)
            self.assertEqual(core, {cpu for cpu in allowed if siblings >> cpu & 1})
        self.assertTrue(all(node <= allowed for node in cpus("numa")))


class Limits(Case):
    def test_the_soft_limit_is_raised_for_the_launcher_alone(self) -> None:
        outcome = self.launch("-n", "100", *shell("ulimit -n"), preexec_fn=open_files(64, 1024))
        self.assert_lines(outcome, *["64"] * 100)

    def test_the_limit_that_it_asks_for_is_enough(self) -> None:
        # No rank can end before the last has started.
        script = shell("test $SIDEBAND_RANK = 49 && touch go; until test -e go; do sleep 0.1; done")
        for options in ["--stdin=0"], ["--stdin=all", "--output-dir=out"]:
            words = ["-n", "50", *options, *script]
            refused = self.launch(*words, preexec_fn=open_files(64, 64))
            self.assert_fails(refused, 1, r"needs a limit of \d+ open files.* is 64")
            needed = int(re.findall(r"\d+", refused.err)[0])
            self.assert_lines(self.launch(*words, preexec_fn=open_files(64, needed)))
            (self.directory / "go").unlink()


class BadInput(Case):
    def test_options(self) -> None:
        for words, complaint in [
            (["-n", "0"], "at least 1, not 0"),
            (["-n", "two"], "'two' for -n"),
            (["-n", "99999999999"], "for -n"),
            (["-x", "NOT_SET_ANYWHERE"], "not set here"),
            (["-x", "=1"], "name of a variable"),
            (["--wdir", ""], "--wdir: it is empty"),
            (["--output-dir", ""], "--output-dir: it is empty"),
            (["--bind-to", "socket"], "core, numa or none"),
            (["--grace", "-1"], "for --grace"),
            (["--timeout", "0"], "more than 0"),
            (["--timeout", "soon"], "a time such as"),
            (["--stdin", "1"], "rank 1 of a job of 1"),
            (["--stdin", "-1"], "cannot be negative"),
            (["--show", "3-1"], "must rise"),
            (["--show", "x"], "for --show"),
            (["--output", "xml"], "text or json"),
            (["--job", "file"], "either a program or --job"),
            (["--job", "file", "-n", "2"], "excludes"),
            (["--bogus"], "--bogus"),
        ]:
            with self.subTest(words):
                self.assert_fails(self.launch(*words, "touch", "ran"), 2, complaint)
        self.assertFalse((self.directory / "ran").exists())
        self.assertEqual(list(self.runtime.iterdir()), [])

    def test_commands(self) -> None:
        self.assert_fails(self.tool(), 2, "--help")
        self.assert_fails(self.tool("rnu", "true"), 2, "'rnu' is not a command")
        self.assert_fails(self.launch(), 2, "either a program")
        self.assert_fails(self.launch(""), 2, "needs a name")
        self.assert_fails(self.launch("-n", "2000000", "true"), 1, "at most 1048576 ranks")
        self.assertEqual(self.launch("", stderr=self.open("/dev/full", "w")).status, 2)

    def test_help_and_version(self) -> None:
        self.assertIn("--keep-going", self.launch("--help").out)
        self.assertRegex(self.tool("--version").out, r"^sideband \d+\.\d+\.\d+\n$")

    def test_settings(self) -> None:
        self.environment["SIDEBAND_RUNTIME_DIR"] = "missing"
        self.assert_fails(self.launch("true"), 1, "missing: No such .* SIDEBAND_RUNTIME_DIR")
        self.environment["SIDEBAND_LOG"] = "loud"
        self.assert_fails(self.launch("true"), 2, "SIDEBAND_LOG")

    def test_a_runtime_directory_too_long_for_a_socket_address(self) -> None:
        deep = self.runtime / ("x" * 120)
        deep.mkdir()
        self.environment["SIDEBAND_RUNTIME_DIR"] = str(deep)
        self.assert_lines(self.launch(SIDEBAND, "signal", "CONT"))


class JobFiles(Case):
    def test_programs_take_ranks_in_order(self) -> None:
        report = shell("echo $SIDEBAND_RANK/$SIDEBAND_SIZE $A $B $PWD")
        programs = [
            {"command": report, "count": 2, "env": {"A": "é"}},
            {"command": report, "directory": "/"},
        ]
        self.write("job", "\ufeff// A comment.\r\n" + json.dumps({"programs": programs}))
        outcome = self.launch("--job", "job", "-x", "A=a", "-x", "B=b", "--wdir", "run")
        self.assert_lines(
            outcome, f"0/3 é b {self.runtime}", f"1/3 é b {self.runtime}", "2/3 a b /"
        )

    def test_faults_are_named(self) -> None:
        def one(members: str) -> str:
            return '{"programs": [{"command": ["true"], %s}]}' % members

        for text, complaint in [
            ("", "not JSON"),
            ('{"programs": [\n}', "line 2"),
            ("[" * 100_000, "nested more than 16 deep"),
            ("[]", 'object with "programs"'),
            ('{"programs": []}', "one or more"),
            ('{"programs": [{}], "hosts": 1}', "hosts is not a known key"),
            ('{"programs": [{}]}', 'with a "command"'),
            ('{"programs": [{"command": "ls -l"}]}', "command must be a list"),
            ('{"programs": [{"command": ["ls", 1]}]}', "must be a string"),
            (one('"count": 1.5'), r"programs\[0\].count must be a whole number"),
            (one('"count": 4294967297'), "count must be a whole number"),
            (one('"count": 1, "count": 2'), "given twice"),
            (one('"cuont": 1'), "cuont is not one of"),
            (one('"env": {"A": 1}'), "env.A must be a string"),
            (one('"env": {"A": "\\u0000"}'), "NUL"),
        ]:
            with self.subTest(text[:80]):
                self.write("job.json", text)
                outcome = self.launch("--job", "job.json")
                self.assert_fails(outcome, 2, "^sideband: job.json: .*" + complaint)
        self.assert_fails(self.launch("--job", "missing"), 1, "cannot read missing")


if __name__ == "__main__":
    unittest.main()
