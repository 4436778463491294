"""The manual agrees with the command, and the check of its pages finds what it should."""

import json
import re
import unittest
from pathlib import Path

from check_manual import faults, prose
from harness import Case

DOCS = Path(__file__).parents[2] / "docs"
OPTION = re.compile(r"(?<![-\w])--[a-z][-a-z]*")


class Agreement(Case):
    def options(self, *command: str) -> set[str]:
        """Those of a command, and of the commands under it."""
        own, _, under = self.tool(*command, "--help").out.lower().partition("subcommands:")
        found = set(OPTION.findall(own))
        for word in re.findall(r"^  (\w+)", under, re.MULTILINE):
            found |= self.options(*command, word)
        return found

    def test_every_option_is_described(self) -> None:
        manual = "".join(page.read_text() for page in DOCS.glob("*.md"))
        offered = self.options()
        self.assertLessEqual({"--version", "--fan-out", "--token"}, offered)
        self.assertEqual(offered - set(OPTION.findall(manual)), set())

    def test_the_commands_page_has_no_other_options(self) -> None:
        described = set(OPTION.findall(prose(DOCS / "command.md")))
        self.assertEqual(described - self.options(), set())

    def test_the_settings_and_their_defaults_are_as_stated(self) -> None:
        row = r"^\| `(\w+)` \| `(SIDEBAND_\w+)` \|(?: `(.*?)`)?"
        rows = re.findall(row, (DOCS / "settings.md").read_text(), re.MULTILINE)
        self.environment = {}
        actual = json.loads(self.tool("settings", "--json").out)
        names = [(each["name"], each["variable"]) for each in actual]
        self.assertEqual([(name, variable) for name, variable, _ in rows], names)
        self.environment = {variable: default for _, variable, default in rows}
        stated = json.loads(self.tool("settings", "--json").out)
        self.assertEqual([each["value"] for each in stated], [each["value"] for each in actual])


class Check(Case):
    def faults_of(self, page: str, test: str = 'EXAMPLES / "one"') -> list[str]:
        self.write("examples/one.cpp", "int main() {\n    first();\n\n    second();\n}\n")
        self.write("tests/some_test.py", test)
        self.write("README.md", "# The `top`, again\n[page](docs/page.md)")
        self.write("docs/page.md", page)
        return list(faults(self.directory))

    def faults_of_code(self, *lines: str, language: str = "cpp") -> list[str]:
        return self.faults_of("\n".join(["[one](../examples/one.cpp)", "```" + language, *lines]))

    def test_excerpts_pass(self) -> None:
        self.assertEqual(self.faults_of_code("first();", "second();", "```"), [])
        self.assertEqual(self.faults_of_code("int main() {", "  // ...", "}", "```"), [])

    def test_other_code_does_not(self) -> None:
        for lines in ["third();"], ["first"], ["first();", "}"], ["}", "// ...", "first();"]:
            self.assertIn("has the block", self.faults_of_code(*lines, "```")[0], lines)
        self.assertIn("no known language", self.faults_of_code("third();", "```", language="")[0])
        self.assertIn("has the block", self.faults_of("```cpp\nfirst();\n```")[0])

    def test_links(self) -> None:
        whole = "## Here\n[a](#here) [b](../README.md#the-top-again) `f[c](x)` [d](https://x.test)"
        self.assertEqual(self.faults_of(whole), [])
        for link in "other.md", "#there", "../README.md#here":
            expected = [f"docs/page.md: the link to {link} is broken"]
            self.assertEqual(self.faults_of(f"## Here\n[a]({link})"), expected)

    def test_what_is_left_aside(self) -> None:
        self.write("docs/stray.md", "")
        expected = ["README.md does not link to docs/stray.md", "no test runs examples/one.cpp"]
        self.assertEqual(self.faults_of("", test=""), expected)


if __name__ == "__main__":
    unittest.main()
