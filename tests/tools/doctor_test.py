"""`sideband doctor`, with each lack brought about in turn."""

import json
import os
import resource
import unittest
from typing import Any

from harness import BUILD, SIDEBAND, Case, Word

SANDBOX = BUILD / "tests/embedding/sandbox"

Findings = dict[str, dict[str, str]]


class Doctor(Case):
    def setUp(self) -> None:
        super().setUp()
        self.environment["SIDEBAND_CRIU"] = str(self.directory / "criu")

    def examine(self, *wrapper: Word, **options: Any) -> Findings:
        outcome = self.spawn(*wrapper, SIDEBAND, "doctor", "--json", **options).finish()
        self.assertEqual(outcome.err, "")
        findings = {each["topic"]: each for each in json.loads(outcome.out)}
        for each in findings.values():
            self.assertEqual("advice" in each, each["state"] != "ok", each)
        self.assertEqual(
            outcome.status, any(each["state"] == "broken" for each in findings.values())
        )
        return findings

    def under(self, limit: int, value: int) -> Findings:
        return self.examine(preexec_fn=lambda: resource.setrlimit(limit, (value, value)))

    def assert_found(self, finding: dict[str, str], state: str, pattern: str) -> None:
        self.assertEqual(finding["state"], state, finding)
        self.assertRegex(f"{finding['detail']}\n{finding.get('advice', '')}", pattern)

    def test_the_table_says_what_the_json_does(self) -> None:
        findings = self.examine()
        self.assert_found(findings["launch"], "ok", "a trial job ran")
        self.assertEqual(findings["binding"]["state"] == "ok", bool(os.environ["HAS_HWLOC"]))
        self.assertEqual(findings["Open MPI"]["state"] == "ok", bool(os.environ["HAS_PMIX"]))
        table = self.tool("doctor").out
        for topic, each in findings.items():
            self.assertRegex(table, f"(?m)^{topic} +{each['state']} ")
            self.assertIn(each.get("advice", ""), table)
        self.assertEqual(list(self.runtime.iterdir()), [])

    def test_the_backend_that_was_asked_for_is_no_lack(self) -> None:
        self.environment["SIDEBAND_BACKEND"] = "epoll"
        findings = self.under(resource.RLIMIT_MEMLOCK, 0)
        self.assert_found(findings["backend"], "ok", "^epoll on Linux")
        self.assert_found(findings["locked memory"], "ok", "epoll needs none")

    def test_a_refused_ring(self) -> None:
        self.environment["SIDEBAND_BACKEND"] = "auto"
        for like, pattern in ("docker", "not permitted.*seccomp"), ("old", "implemented.*kernel"):
            findings = self.examine(SANDBOX, like)
            self.assert_found(findings["backend"], "lacking", f"(?s)^epoll .*{pattern}")
            self.assertEqual(findings["launch"]["state"], "ok")
        self.environment["SIDEBAND_BACKEND"] = "io_uring"
        found = self.examine(SANDBOX, "docker")["backend"]
        self.assert_found(found, "broken", "(?s)not permitted.*Unset SIDEBAND_BACKEND")

    def test_little_locked_memory(self) -> None:
        self.environment["SIDEBAND_BACKEND"] = "auto"
        if "refused" in self.examine()["backend"]["detail"]:
            self.skipTest("io_uring is refused here")
        found = self.under(resource.RLIMIT_MEMLOCK, 65536)["locked memory"]
        self.assert_found(found, "lacking", r"(?s)^64KiB.*ulimit -l")

    def test_the_ranks_that_it_promises_fit_the_open_files(self) -> None:
        found = self.under(resource.RLIMIT_NOFILE, 256)["open files"]
        self.assert_found(found, "lacking", r"(?s)^256, enough for at least 27 ranks.*ulimit -Hn")
        job = "run", "-n", "27", "--stdin", "all", "--output-dir", "out", "true"
        limited = self.spawn("sh", "-c", 'ulimit -n 256 && exec "$@"', "sh", SIDEBAND, *job)
        self.assert_lines(limited.finish())

    def test_few_processes(self) -> None:
        found = self.under(resource.RLIMIT_NPROC, 1000)["processes"]
        self.assert_found(found, "lacking", "^1000 for this user")

    def test_interfaces_follow_the_settings(self) -> None:
        self.environment["SIDEBAND_INTERFACE_INCLUDE"] = "127.0.0.1/32"
        self.assert_found(self.examine()["interfaces"], "lacking", r"^lo 127\.0\.0\.1\nOther hosts")
        self.environment["SIDEBAND_INTERFACE_EXCLUDE"] = "*"
        self.assert_found(self.examine()["interfaces"], "lacking", "^none\n")
        self.environment["SIDEBAND_INTERFACE_EXCLUDE"] = "10/8"
        self.assert_fails(self.tool("doctor"), 2, "expected a subnet")

    def test_criu(self) -> None:
        self.assert_found(self.examine()["CRIU"], "lacking", "cannot run .*criu.*install CRIU")
        self.write("criu", "#!/bin/sh\necho Version: 3.17.1\n", 0o755)
        self.assert_found(self.examine()["CRIU"], "lacking", r"version 3\.17")
        self.write("criu", "#!/bin/sh\necho Version: 4.2\n", 0o755)
        self.assert_found(self.examine()["CRIU"], "ok", "passes")

    def test_it_fails_if_no_job_can_run(self) -> None:
        self.environment["SIDEBAND_RUNTIME_DIR"] = str(self.write("file", ""))
        found = self.examine()["launch"]
        self.assert_found(found, "broken", "(?s)Not a directory.*SIDEBAND_RUNTIME_DIR")


if __name__ == "__main__":
    unittest.main()
