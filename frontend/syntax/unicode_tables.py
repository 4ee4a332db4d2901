"""Write the tables that unicode.cpp includes, from the interpreter's own Unicode database."""

import sys
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)


def table(element: str, name: str, rows: Iterable[str]) -> str:
    return f"constexpr {element} {name}[] = {{\n" + "".join(f"{{{row}}},\n" for row in rows) + "};\n"


def ranges(characters: list[str]) -> Iterator[str]:
    for _, group in groupby(enumerate(map(ord, characters)), key=lambda pair: pair[1] - pair[0]):
        run = [code for _, code in group]
        yield f"{run[0]}, {run[-1]}"


def decompositions(characters: list[str]) -> Iterator[str]:
    for character in characters:
        parts = unicodedata.normalize("NFKD", character)
        if parts != character and ord(character) not in HANGUL_SYLLABLES:
            escaped = "".join(f"\\x{ord(part):x}" for part in parts)
            yield f'{ord(character)}, U"{escaped}"'


def compositions(characters: list[str]) -> Iterator[str]:
    for character in characters:
        parts = unicodedata.decomposition(character).split()
        if len(parts) == 2 and not parts[0].startswith("<") and unicodedata.is_normalized("NFC", character):
            yield f"0x{parts[0]}, 0x{parts[1]}, {ord(character)}"


def names(characters: list[str]) -> Iterator[str]:
    for character in characters:
        name = unicodedata.name(character, "")
        if name and not name.startswith(("CJK ", "HANGUL SYLLABLE")):
            yield f'";{name}={ord(character):x}"\n'


def main() -> None:
    everything = [chr(code) for code in range(0x80, sys.maxunicode + 1)]
    parts = [character for character in everything if f"a{character}".isidentifier()]
    marks = (f"{ord(mark)}, {unicodedata.combining(mark)}" for mark in parts if unicodedata.combining(mark))
    tables = [
        table("CodeRange", "kNameStarts", ranges([part for part in parts if part.isidentifier()])),
        table("CodeRange", "kNameParts", ranges(parts)),
        table("CombiningMark", "kCombiningMarks", marks),
        table("Decomposition", "kDecompositions", decompositions(parts)),
        table("Composition", "kCompositions", compositions(parts)),
        "constexpr char kCharacterNames[] =\n"
        + "".join(names([*map(chr, range(0x80)), *everything]))
        + ";\n",
    ]
    Path(sys.argv[1]).write_text("".join(tables))


if __name__ == "__main__":
    main()
