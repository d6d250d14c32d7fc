"""Tells whether two machines have the same source and data files, and where they first differ.

A file may hold a password, so all that leaves the machine is one byte for each line or statement. That is too little
to test a guess against, and misses one edit of a single line in 256.

Compared are the game's module, the game's own modules that it imports, a script beside it that runs it, and data files
in its folder whose name, or whose folder's name, is written in that source. Not compared:

- Line endings, comments, docstrings and layout in Python.
- Blank lines, the layout of JSON, and comment lines in TOML and YAML. A file that only one side has. A file or folder
  with `setting`, `config`, `pref`, `option`, `save`, `profile`, `score` or `user` in its name, and `.ini`, `.cfg` and
  `.log` files.
"""

import ast
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from difflib import Match, SequenceMatcher
from functools import cache
from itertools import islice, takewhile
from operator import attrgetter, eq
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from tickwire.desync.sources import GameSources, SourceFile, sources_of
from tickwire.desync.statements import head_of, line_of, outline, statements_in

# Further files are not compared, and a longer name loses its start. A peer that sends more is removed.
MAX_FILES = 1000
MAX_FILE_NAME_CHARS = 200
# Of data files, each and in all. Larger ones are music or video, and are not compared.
MAX_DATA_FILE_BYTES = 4 << 20
MAX_DATA_BYTES = 32 << 20
# Compared one by one after a desync. The lines beyond count as one.
MAX_FILES_COMPARED = 8
MAX_LINES_COMPARED = 5000
# Pairs of equal lines looked at to line two files up, of which a map has millions. What is left counts as differing.
MAX_LINE_PAIRS = 300_000

FileName = Annotated[str, Meta(max_length=MAX_FILE_NAME_CHARS)]
Fingerprints = Annotated[dict[FileName, int], Meta(max_length=MAX_FILES)]

# Saves, replays, reports and keys are each player's own.
_OWN_FORMATS = b"tickwire ", b"twseat1_", b"tw1_"

# So is a file or folder with such a name.
PERSONAL_NAME = re.compile(
    r"setting|config|pref|option|save|profile|score|user|\.(ini|cfg|log)$", re.IGNORECASE
)
_JSON_TOKEN = re.compile(rb'"(?:\\.|[^"\\\n])*+"?|[][{}]|[\w.+-]+')
_COMMENTED = ".toml", ".yaml", ".yml"


class FileLines(msgspec.Struct, frozen=True):
    """A byte for each statement or line, where it starts, and in source the function or variable that owns it."""

    name: FileName
    marks: Annotated[bytes, Meta(max_length=MAX_LINES_COMPARED)]
    lines: Annotated[list[int], Meta(max_length=MAX_LINES_COMPARED)]
    owners: Annotated[list[str], Meta(max_length=MAX_LINES_COMPARED)] = []

    @property
    def is_source(self) -> bool:
        return self.name.endswith(".py")

    def differing_from(self, other: "FileLines") -> Iterator[tuple[int, str]]:
        """The lines of this file that the other lacks or has otherwise, each with its owner."""
        for tag, start, end, _, _ in _Matcher(self.marks, other.marks).get_opcodes():
            places = range(start, max(end, start + 1)) if tag != "equal" and self.lines else ()
            for place in (min(each, len(self.lines) - 1) for each in places):
                yield self.lines[place], self.owners[place] if place < len(self.owners) else ""


class _Matcher(SequenceMatcher[int]):
    def __init__(self, ours: bytes, theirs: bytes) -> None:
        super().__init__(None, ours, theirs, autojunk=False)
        self._ours, self._theirs, self._pairs_left = ours, theirs, MAX_LINE_PAIRS
        self._counts = Counter(theirs)

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        ours, theirs = self._ours[alo:ahi], self._theirs[blo:bhi]
        # Equal starts cost no pairs, so the first line that differs is always right.
        if (head := sum(takewhile(bool, map(eq, ours, theirs)))) or self._pairs_left < 0:
            return Match(alo, blo, head)
        self._pairs_left -= len(ours) + sum(map(self._counts.__getitem__, ours))
        return super().find_longest_match(alo, ahi, blo, bhi) if self._pairs_left >= 0 else Match(alo, blo, 0)


def files_of(game_class: type) -> dict[str, FileLines]:
    """Its source, and the data files that its source names, themselves or by their folder."""
    sources = sources_of(game_class)
    found = [_of_source(_name_in(sources.folder, Path(file.path)), file) for file in sources.files.values()]
    allowance_bytes = MAX_DATA_BYTES
    for path in islice(_named_files(sources), MAX_FILES - len(found)):
        with suppress(OSError):
            if (size := path.stat().st_size) <= min(MAX_DATA_FILE_BYTES, allowance_bytes):
                allowance_bytes -= size
                if not (data := path.read_bytes()).startswith(_OWN_FORMATS):
                    found.append(_of_data(_name_in(sources.folder, path), data))
    return {each.name: each for each in found}


def fingerprints_of(files: dict[str, FileLines]) -> dict[str, int]:
    return {name: zlib.crc32(file.marks) for name, file in files.items()}


def differing_files(ours: dict[str, int], theirs: dict[str, int]) -> tuple[str, ...]:
    """A file that only one has may be a script of its own, or a setting, and proves nothing."""
    return tuple(sorted(name for name in ours.keys() & theirs.keys() if ours[name] != theirs[name]))


def _name_in(folder: Path | None, path: Path) -> str:
    """Never a folder above the game's, which may name its user. Some systems ignore the case of a name."""
    path = path.resolve()
    name = path.relative_to(folder).as_posix() if folder and path.is_relative_to(folder) else path.name
    return name.lower()[-MAX_FILE_NAME_CHARS:]


def _named_files(sources: GameSources) -> Iterator[Path]:
    texts = {text.replace("\\", "/").strip("/").lower() for text in sources.texts if isinstance(text, str)}
    names = {part for text in texts if len(text) < MAX_FILE_NAME_CHARS for part in text.split("/")}
    waiting = [(sources.folder, False)] if sources.folder else []
    for folder, is_named in waiting:
        with suppress(OSError):
            for path in sorted(islice(folder.iterdir(), MAX_FILES)):
                if path.name.startswith((".", "__")) or path.suffix == ".py" or len(waiting) > MAX_FILES:
                    continue
                if PERSONAL_NAME.search(path.name):
                    continue
                if is_named or path.name.lower() in names:
                    if path.is_file():
                        yield path
                    elif not path.is_symlink():
                        waiting.append((path, True))


@cache
def _of_source(name: str, file: SourceFile) -> FileLines:
    texts: list[str] = []
    lines: list[int] = []
    owners: list[str] = []
    for node, function, depth in statements_in(file.tree):
        head = head_of(node)
        # A table may span many lines, so each value in it has a mark of its own.
        values = sorted(_values_in(head), key=attrgetter("lineno", "col_offset")) if _is_table(node) else []
        # To move a line into a block or out of it is an edit, and to indent all by two spaces for four is not.
        texts += [*map(outline, values), f"{function} {depth} {outline(head)}"]
        lines += map(line_of, [*values, node])
        owners += [function or _defined_by(node)] * (len(values) + 1)
    return _lines(name, [text.encode() for text in texts], lines, owners)


def _values_in(node: ast.AST) -> Iterator[ast.expr]:
    """An f-string is one value, since Python 3.11 gives its parts other places than later versions do."""
    if isinstance(node, ast.Constant | ast.JoinedStr):
        yield node
    else:
        for child in ast.iter_child_nodes(node):
            yield from _values_in(child)


def _is_table(node: ast.AST) -> bool:
    return isinstance(getattr(node, "value", None), ast.Dict | ast.List | ast.Tuple | ast.Set | ast.Call)


def _defined_by(node: ast.AST) -> str:
    targets = getattr(node, "targets", None) or [getattr(node, "target", node)]
    return str(getattr(targets[0], "id", None) or getattr(node, "name", ""))


def _of_data(name: str, data: bytes) -> FileLines:
    if b"\0" in data:
        return FileLines(name, zlib.crc32(data).to_bytes(4), [1] * 4)
    lines = data.removeprefix(b"\xef\xbb\xbf").splitlines()
    if name.endswith(".json"):
        texts = _JSON_TOKEN.findall(b"\n".join(lines))
        numbers = (number for number, line in enumerate(lines, 1) for _ in _JSON_TOKEN.finditer(line))
    else:
        # A space inside a line or before it may be a tile of a map.
        lines = list(map(bytes.rstrip, lines))
        if name.endswith(_COMMENTED):
            lines = [b"" if line.lstrip().startswith(b"#") else line for line in lines]
        texts, numbers = list(filter(None, lines)), (number for number, line in enumerate(lines, 1) if line)
    return _lines(name, texts, list(islice(numbers, MAX_LINES_COMPARED)), [])


def _lines(name: str, texts: list[bytes], lines: list[int], owners: list[str]) -> FileLines:
    most = MAX_LINES_COMPARED
    if len(texts) > most:
        texts = [*texts[: most - 1], b"\n".join(texts[most - 1 :])]
    return FileLines(name, bytes(zlib.crc32(text) & 0xFF for text in texts), lines[:most], owners[:most])
