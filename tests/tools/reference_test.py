"""Shell completion and the man page."""

import json
import re
import unittest
from pathlib import Path

from harness import SIDEBAND, Case

BASH_SCRIPT = Path(__file__).parents[2] / "packaging/completion.bash"


class Reference(Case):
    def offers(self, *words: str) -> list[str]:
        """What bash would offer for the last word."""
        script = """. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _sideband "$1"
                    printf '%s\\n' "${COMPREPLY[@]}" """
        outcome = self.spawn("bash", "-c", script, BASH_SCRIPT, SIDEBAND, *words).finish()
        self.assertEqual((outcome.status, outcome.err), (0, ""))
        return outcome.out.split()

    def test_commands_are_offered(self) -> None:
        self.assertCountEqual(self.offers("re"), ["restart", "registry"])
        self.assertCountEqual(self.offers("registry", ""), ["get", "put", "watch", "dump"])
        self.assertIn("doctor", self.offers(""))
        self.assertNotIn("complete", self.offers(""))

    def test_options_are_those_of_the_command(self) -> None:
        for before in "-n 4", "-np 4", "--grace = 1s", "-x A = b", "-H a : 2", "-genv A b":
            self.assertEqual(self.offers("run", *before.split(), "--keep-g"), ["--keep-going"])
        self.assertEqual(self.offers("registry", "get", "key", "--w"), ["--wait"])
        self.assertEqual(self.offers("ps", "--keep"), [])

    def test_choices_are_offered(self) -> None:
        self.assertEqual(self.offers("run", "--bind-to", "n"), ["none", "numa"])
        self.assertEqual(self.offers("run", "--bind-to", "="), ["core", "none", "numa"])
        self.assertEqual(self.offers("run", "--bind-to=c"), ["--bind-to=core"])
        self.assertEqual(self.offers("run", "--bind-to", "=", "c"), ["core"])
        self.assertEqual(self.offers("run", "--stdin", ""), ["all", "none"])

    def test_files_and_the_programs_own_words_are_left_to_the_shell(self) -> None:
        for words in [""], ["--hostfile", ""], ["./solver", "--"], ["--", "-"], ["-x", "ps", "a"]:
            self.assertEqual(self.offers("run", *words), [], words)

    def test_the_man_page_has_all_that_help_has(self) -> None:
        page = re.sub(r"\\f.|\\&", "", self.tool("manual").out).replace(r"\-", "-")
        sections = page.split("\n.SS sideband ")
        commands = [[each] for each in self.offers("")]
        commands += [["registry", each] for each in self.offers("registry", "")]
        self.assertEqual(len(sections) - 1, len(commands))
        for words in commands:
            section = next(each for each in sections if each.split()[: len(words)] == words)
            terms = " ".join(re.findall(r"^\.TP\n(.*)", section, re.MULTILINE))
            listed = re.findall(r"^ +(-[^ ]*)", self.tool(*words, "--help").out, re.MULTILINE)
            self.assertTrue(listed)
            wanted = set(re.findall(r"[-\w]+", " ".join(listed))) - {"-h", "--help"}
            self.assertLessEqual(wanted, set(re.findall(r"[-\w]+", terms)), words)
        for setting in json.loads(self.tool("settings", "--json").out):
            self.assertIn(f".TP\n{setting['variable']} ", page)


if __name__ == "__main__":
    unittest.main()
