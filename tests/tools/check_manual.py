"""Checks that the manual's C++ comes from examples that tests run, and that its links lead on.

A C++ block is a run of lines from an example that its page links to. Indentation and empty lines do
not count, and a line `// ...` stands for any that are left out.
"""

import re
import sys
from pathlib import Path
from typing import Iterator

FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
OTHER_LANGUAGES = {"cmake", "ini", "json", "meson", "sh", "text"}


def prose(page: Path) -> str:
    return FENCE.sub("", page.read_text())


def links(page: Path) -> Iterator[tuple[str, Path, str]]:
    """Each relative one as it is written, with its file and its anchor."""
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        if "://" not in link:
            yield link, (page.parent / path).resolve() if path else page, anchor


def anchors(page: Path) -> set[str]:
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^-\w ]", "", each.lower()).replace(" ", "-") for each in headings}


def bare_lines(code: str) -> str:
    """Each between newlines, so that only whole lines match."""
    return "".join(f"\n{line.strip()}\n" for line in code.splitlines() if line.strip())


def is_excerpt(block: str, example: Path) -> bool:
    pieces = [re.escape(each) for each in bare_lines(block).split("\n// ...\n")]
    return bool(re.search(".*".join(pieces), bare_lines(example.read_text()), re.DOTALL))


def page_faults(page: Path, examples: list[Path]) -> Iterator[str]:
    linked = set()
    for link, target, anchor in links(page):
        linked.add(target)
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"the link to {link} is broken"
    for language, block in FENCE.findall(page.read_text()):
        start = block.strip().partition("\n")[0]
        if language == "cpp":
            if not any(is_excerpt(block, each) for each in examples if each in linked):
                yield f"no example that it links to has the block '{start}'"
        elif language not in OTHER_LANGUAGES:
            yield f"the block '{start}' names no known language"


def faults(root: Path) -> Iterator[str]:
    examples = sorted(root.glob("examples/*.cpp"))
    manual = sorted(root.glob("docs/*.md"))
    for page in sorted(root.glob("*.md")) + manual:
        yield from (f"{page.relative_to(root)}: {each}" for each in page_faults(page, examples))

    listed = {target for _, target, _ in links(root / "README.md")}
    for page in manual:
        if page not in listed:
            yield f"README.md does not link to {page.relative_to(root)}"

    tests = "".join(each.read_text() for each in root.glob("tests/**/*_test.py"))
    for example in examples:
        if not re.search(rf'(examples/|EXAMPLES / "){example.stem}"', tests):
            yield f"no test runs {example.relative_to(root)}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).resolve().parents[2])) or None)
