"""The checking reader: counts what a launcher did to the lines of `bench-plain print`.

Usage: lines.py RANKS SIZE LINES FORM FOLDER. Reads its input to the end, then every file under
FOLDER, and prints the damage as JSON.
"""

import json
import re
import sys
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

FIRST_SYMBOL = ord("#")  # Rank 0's. No label, time or JSON has this one or the next three.


@dataclass(frozen=True)
class Damage:
    torn_lines: int  # Lines that are not one whole line of one rank, rightly labelled.
    lost_bytes: int  # Of the lines' text, whether in whole lines or in torn ones.
    extra_bytes: int

    def __bool__(self) -> bool:
        return any(asdict(self).values())


def assess(seen: Counter[bytes], ranks: int, size: int, lines: int, form: str) -> Damage:
    """`form` is a regular expression for a line, with RANK and TEXT standing for its parts."""
    symbols = [chr(FIRST_SYMBOL + rank) for rank in range(ranks)]
    forms = (
        form.replace("RANK", str(rank)).replace("TEXT", f"[{symbol}]{{{size - 1}}}")
        for rank, symbol in enumerate(symbols)
    )
    whole = re.compile(f"(?:{'|'.join(forms)})\n".encode())
    surpluses = [
        sum(line.count(ord(symbol)) * times for line, times in seen.items()) - (size - 1) * lines
        for symbol in symbols
    ]
    return Damage(
        torn_lines=sum(times for line, times in seen.items() if not whole.fullmatch(line)),
        lost_bytes=sum(max(-surplus, 0) for surplus in surpluses),
        extra_bytes=sum(max(surplus, 0) for surplus in surpluses),
    )


def main(ranks: str, size: str, lines: str, form: str, folder: str) -> None:
    # Few lines differ, so counting them first leaves little to examine.
    seen = Counter(sys.stdin.buffer)
    for path in filter(Path.is_file, Path(folder).rglob("*")):
        with path.open("rb") as file:
            seen.update(file)
    print(json.dumps(asdict(assess(seen, int(ranks), int(size), int(lines), form))))


if __name__ == "__main__":
    main(*sys.argv[1:])
