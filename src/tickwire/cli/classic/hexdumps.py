"""Reads hex as people paste it: plain, as a C array or escapes, or as a dump with offsets and a text column."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from charset_normalizer import from_bytes

from tickwire.base.errors import FormatError

# An Ethernet frame. Lines are not joined past it.
MAX_JOINED_BYTES = 1536

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_COMMENT = re.compile(r"/\*.*?(\*/|$)|(#|//).*")
_DECLARATION = re.compile(r"^[\w\s*\[\]]+=(\s*\d+;)?|\bb(?=['\"])")
_TOKEN = re.compile(r"(?:0[xX]|\\x)?(?:(?!0[xX])[^\s,;:|\-_\\{}\[\]()<>'\"`\u2018\u2019\u201c\u201d])+")
_HEX = re.compile(r"[0-9a-fA-F]+")
_OFFSET = re.compile(
    r"\s*(?:0x)?(?P<offset>[0-9a-f]{4,8})(?P<gap>:\s+(?=[0-9a-f]{2})|\s+(?=[0-9a-f]{2}(?:\s|$)))",
    re.IGNORECASE,
)
_GROUP = re.compile(r"[\s-]*((?:[0-9a-fA-F]{2}){1,4})(?![^\s-])")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_INVISIBLE = dict.fromkeys([0x1A, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF])
_WIDEST_ROW_GROUPS = 256
# Bytes a line at which tools wrap plain hex. `xxd -p` uses 30, and `xxd -i` 12.
_WRAP_WIDTHS = (8, 12, 16, 24, 30, 32)

IsWhole = Callable[[bytes], bool]


@dataclass(frozen=True)
class Pasted:
    line: int
    data: bytes | None  # None for a line of other text, such as a title


def decode_text(raw: bytes) -> str:
    # A dump's text column is noise, which must not count against an encoding.
    match = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if match is None or "\0" in (text := str(match)):
        raise FormatError(
            "offset 0: neither a pcap or pcapng capture nor hex text. If it is hex, save it as UTF-8."
        )
    return _COLOUR.sub("", text).translate(_INVISIBLE)


def read_hex(text: str, is_whole: IsWhole) -> list[Pasted]:
    """Hex does not mark where a datagram ends, so `is_whole`, a test of the checksum, settles doubtful cases."""
    lines = list(enumerate(re.split(r"\r{0,2}\n|\r", text), 1))
    is_dump = any(_starts_dump(line) for _, line in lines)
    pasted = list(_read_dump(lines, is_whole) if is_dump else _read_plain(lines, is_whole))
    if not any(item.data for item in pasted):
        raise FormatError("line 1: found neither a pcap or pcapng capture nor any hex")
    return pasted


def _starts_dump(line: str) -> bool:
    match = _OFFSET.match(line)
    if match is None:
        return False
    if ":" in match["gap"] or len(match["gap"]) > 1:
        return int(match["offset"], 16) % 8 == 0
    # With a single space it may be plain hex in uneven groups. A dump has bytes throughout.
    return int(match["offset"], 16) == 0 and all(len(token) == 2 for token in line.split()[1:8])


def _read_dump(lines: list[tuple[int, str]], is_whole: IsWhole) -> Iterator[Pasted]:
    data, first_line, row = bytearray(), 0, b""
    row_width = next_offset = 0
    repeats = False  # `hexdump` and `od` write a * for rows like the one before, and end on a bare offset.
    for number, line in lines:
        match, bare = _OFFSET.match(line), line.strip()
        is_end = bool(data) and 6 <= len(bare) <= 8 and _HEX.fullmatch(bare) is not None
        if not (match or is_end):
            repeats = repeats or bare == "*"
            plain = _plain_line(number, line) if _is_all_hex(bare) and not _OFFSET.search(bare) else None
            if plain or bare not in ("", "*"):
                yield Pasted(number, plain)
            continue
        offset = int(match["offset"] if match else bare, 16)
        if repeats and row and 0 < offset - next_offset <= MAX_JOINED_BYTES:
            data += row * ((offset - next_offset) // len(row))
            next_offset = offset
        repeats = False
        if match is None:
            continue
        # Wireshark's Follow Stream counts on from one datagram to the next.
        ended = (
            offset == 0 or len(row) < row_width or (len(data) <= MAX_JOINED_BYTES and is_whole(bytes(data)))
        )
        if data and not ended and offset != next_offset:
            raise FormatError(
                f"line {number}: offset {offset:#x} where {next_offset:#x} is due. "
                "Is a line missing? For od, use -Ax."
            )
        if data and ended:
            yield Pasted(first_line, bytes(data))
            data.clear()
        row = _dump_row(number, line, match.end())
        if not data:
            # xxd's rows have any width. In the other dumps, a first row of under 16 may also be the last.
            any_width = ":" in match["gap"] or len(row) == 8
            first_line, row_width = number, len(row) if any_width else max(len(row), 16)
        data += row
        next_offset = offset + len(row)
    yield Pasted(first_line, bytes(data))


def _dump_row(number: int, line: str, at: int) -> bytes:
    """The bytes of one row, without its text column, which may itself look like hex."""
    row = b""
    for _ in range(_WIDEST_ROW_GROUPS):
        group = _GROUP.match(line, at)
        if group is None:
            break
        row, at = row + bytes.fromhex(group[1]), group.end()
        column = "".join(line[at:].split())
        shown = "".join(chr(byte) if 32 < byte < 127 else "." for byte in row if byte != 32)
        if column in (shown, f"|{shown}|") and (line[at : at + 2].isspace() or not _HEX.fullmatch(column)):
            return row
        if len(shown) >= 4 and column.lstrip("|").startswith(shown) and not _HEX.fullmatch(shown):
            return row  # Somebody wrote a remark after the column.
    rest = line[at:].strip()
    # A column that does not match, as after an edit, still stands apart and is no longer than the row.
    if rest and not (line[at : at + 2].isspace() and len("".join(rest.split())) <= len(row) + 2):
        raise _not_hex(number, line.index(rest, at), rest.split()[0])
    return row


def _read_plain(lines: list[tuple[int, str]], is_whole: IsWhole) -> Iterator[Pasted]:
    paragraph: list[Pasted] = []
    for number, line in lines:
        data = _plain_line(number, line)
        if data:
            paragraph.append(Pasted(number, data))
        if data is None or not line.strip() or "}" in _COMMENT.sub("", line):
            yield from _join_wrapped(paragraph, is_whole)
            paragraph = []
        if data is None:
            yield Pasted(number, None)
    yield from _join_wrapped(paragraph, is_whole)


def _is_all_hex(line: str) -> bool:
    return re.fullmatch(r"(?:[0-9a-fA-F]{2}[ :]?){7,}", line.strip()) is not None


def _plain_line(number: int, line: str) -> bytes | None:
    """None for prose. A line that is nearly all hex is hex with a typo in it, and must not pass for prose."""
    for pattern in (_COMMENT, _DECLARATION):
        line = pattern.sub(lambda match: " " * len(match[0]), line)
    tokens = [(token, re.sub(r"^(0[xX]|\\x)", "", token[0])) for token in _TOKEN.finditer(line)]
    characters = "".join(digits for _, digits in tokens)
    hex_characters = sum(map(len, _HEX.findall(characters)))
    if hex_characters < len(characters) and (hex_characters < 0.8 * len(characters) or _is_summary(line)):
        if re.search(r"(?:[0-9a-fA-F]{2}[ :]?){7}", line):
            raise next(
                _not_hex(number, t.start(), t[0]) for t, digits in tokens if not _HEX.fullmatch(digits)
            )
        return None
    data = bytearray()
    for token, digits in tokens:
        if not _HEX.fullmatch(digits):
            raise _not_hex(number, token.start(), token[0])
        if len(digits) % 2 and (len(digits) > 1 or digits == token[0]):
            raise FormatError(
                f"line {number}, column {token.start() + 1}: an odd number of hex digits, where each byte takes "
                "two. If this comes from hexdump or od, use hexdump -C or xxd."
            )
        data += bytes.fromhex(digits.zfill(2))
    return bytes(data)


def _is_summary(line: str) -> bool:
    """A packet list's line: mostly digits, but with an IP address in it."""
    return re.search(r"\b\d{1,3}(\.\d{1,3}){3}\b", line) is not None


def _join_wrapped(lines: list[Pasted], is_whole: IsWhole) -> Iterator[Pasted]:
    """A line is a datagram, unless it is only the start of one that goes on over the next lines."""
    rows = [line.data or b"" for line in lines]
    if len(rows) > 1 and not is_whole(rows[0]) and is_whole(b"".join(rows)):
        yield Pasted(lines[0].line, b"".join(rows))
        return
    end = 0
    while (start := end) < len(rows):
        data, width, end = rows[start], len(rows[start]), start + 1
        while width in _WRAP_WIDTHS and end < len(rows) and len(rows[end]) <= len(rows[end - 1]) == width:
            if len(data) >= MAX_JOINED_BYTES or is_whole(data) or is_whole(rows[end]):
                break
            data, end = data + rows[end], end + 1
        yield Pasted(lines[start].line, data)


def _not_hex(number: int, index: int, token: str) -> FormatError:
    typo = re.search(r"[^0-9a-fA-Fx\\]|$", token)
    at = typo.start() if typo and typo[0] else 0
    return FormatError(f"line {number}, column {index + at + 1}: {token[at : at + 12]!r} is not hex")
