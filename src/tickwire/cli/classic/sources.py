"""Turns what the user names (captures, hex files, hex itself, standard input) into one game's datagrams.

Several sources are read as one recording, in which a new Generals match begins where its loading is seen. Decode
captures of different matches one at a time.

- Captures: pcap and pcapng. Ethernet, VLAN, Linux cooked (1 and 2), loopback and raw IP links. IP fragments are
  skipped.
- Plain hex: Either case; spaces, colons, dashes, commas, `0x`, `\\x`, C arrays; comments after `#` or `//`.
- Dumps: Wireshark's hex dump and Follow Stream, `xxd`, `hexdump -C`, `od -Ax -tx1`, `tcpdump -X`.
- Text: UTF-8, UTF-16 or Windows-1252, with or without a BOM, and any line ending. Save a dump that has colour codes as
  UTF-8, or as UTF-16 with a BOM.

Hex may be bare datagrams or whole frames. In plain hex a line is a datagram, and lines are joined where the checksum
or a usual wrapping width shows that they belong together. A blank line always ends a datagram. In a capture, a
datagram is the game's if it uses the game's ports, or has its magic number (Generals) or a valid checksum (Outpost 2).
Other traffic, the Generals LAN lobby included, and lines of prose are skipped and counted.

With `--json` each datagram is an object with `"kind": "datagram"`, and a damaged one has `problem` and `error`. The
last object has `"kind": "summary"`, with the counts and `skipped`. For Generals it also has `stalls`, `mismatches` and
`missing`, where players are slots.
"""

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from os.path import exists
from typing import BinaryIO

from tickwire.base.errors import ArgumentError, FormatError
from tickwire.base.text import printable
from tickwire.cli.classic.captures import SNIFF_BYTES, CutOffError, is_capture, read_frames
from tickwire.cli.classic.hexdumps import IsWhole, decode_text, read_hex
from tickwire.cli.classic.links import (
    NOT_UDP,
    Udp,
    has_surplus,
    is_other_protocol,
    is_whole_frame,
    udp_in,
    udp_in_any_link,
)

# Hex is read whole. This holds the dump of an hour's match, and anything longer is better as a capture.
MAX_HEX_BYTES = 64 << 20

# Hex, hex with a typo in it, or a pasted dump: none is likely to be the name of a file that is missing.
_HEX_ARGUMENT = re.compile(r"[0-9a-fA-FxX\\\s:,-]+|(?:[0-9a-fA-F]{2}[ :]?){5}[^.]*|.*\n.*", re.DOTALL)
_OTHER_FILES = {
    b"\x1f\x8b": "compressed with gzip. Unpack it first.",
    b"GENREP": "a Generals replay. Use: tickwire generals replay",
}


@dataclass(frozen=True)
class Datagram:
    unit: str  # "packet" in a capture, numbered as Wireshark does, or "line" in hex
    number: int
    seconds: float | None  # since the capture's first packet
    udp: Udp


@contextmanager
def opened(name: str) -> Iterator[BinaryIO]:
    """The file, or standard input for "-". A FormatError raised meanwhile gains its name."""
    try:
        source = nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb")  # noqa: SIM115 (closed below)
    except OSError as error:
        raise ArgumentError(f"cannot read {printable(name)}: {error.strerror}") from None
    try:
        with source as file:
            yield file
    except FormatError as error:
        raise FormatError(f"{'standard input' if name == '-' else printable(name)}: {error}") from None


class Traffic:
    """Yields the datagrams that `belongs` accepts, and all bare hex. `skipped` counts the rest by reason."""

    def __init__(self, sources: list[str], belongs: Callable[[Udp], bool], is_intact: IsWhole) -> None:
        self._sources, self._belongs, self._is_intact = sources, belongs, is_intact
        self._first_seconds: float | None = None
        self.skipped: Counter[str] = Counter()
        self.notes: list[str] = []

    def __iter__(self) -> Iterator[Datagram]:
        if not self._sources and sys.stdin.isatty():
            raise ArgumentError("name a capture or a file of hex, give the hex itself, or pipe either in")
        sources = self._sources or ["-"]
        if all(
            source != "-" and _HEX_ARGUMENT.fullmatch(source) and not exists(source) for source in sources
        ):
            # Unquoted bytes or words arrive as one argument each. Longer arguments are datagrams.
            yield from self._from_hex((" " if max(map(len, sources)) <= 10 else "\n").join(sources))
            return
        for name in sources:
            with opened(name) as file:
                yield from self._from_file(file)

    def _from_file(self, file: BinaryIO) -> Iterator[Datagram]:
        start = file.read(SNIFF_BYTES)
        if is_capture(start):
            yield from self._from_capture(start, file)
            return
        for magic, advice in _OTHER_FILES.items():
            if start.startswith(magic):
                raise FormatError(f"offset 0: this is {advice}")
        raw = start + file.read(MAX_HEX_BYTES)
        if len(raw) > MAX_HEX_BYTES:
            raise FormatError(f"offset 0: not a capture, and over the {MAX_HEX_BYTES >> 20} MB limit for hex")
        yield from self._from_hex(decode_text(raw))

    def _from_capture(self, start: bytes, file: BinaryIO) -> Iterator[Datagram]:
        number = 0
        try:
            for number, (seconds, link_type, frame) in enumerate(read_frames(start, file), 1):
                if seconds is not None:
                    self._first_seconds = seconds if self._first_seconds is None else self._first_seconds
                    seconds = round(seconds - self._first_seconds, 6)
                udp = udp_in(frame, link_type)
                if isinstance(udp, str):
                    self.skipped[udp] += 1
                elif self._wanted(udp):
                    yield Datagram("packet", number, seconds, udp)
        except CutOffError as error:
            if not number:
                raise
            self.notes.append(f"{error}; the {number} packet(s) before it were read")

    def _from_hex(self, text: str) -> Iterator[Datagram]:
        for pasted in read_hex(text, self._is_whole):
            if pasted.data is None:
                self.skipped["line(s) of text"] += 1
            elif udp := self._unframed(pasted.data):
                yield Datagram("line", pasted.line, None, udp)

    def _unframed(self, data: bytes) -> Udp | None:
        """None for other traffic. Bytes that are no frame are a bare datagram, damaged or not."""
        if self._is_intact(data):
            return Udp(data)
        if udp := udp_in_any_link(data):
            if has_surplus(data, udp):
                self.skipped["byte(s) past the end of a frame"] += udp.spare_bytes
            return udp if self._wanted(udp) else None
        if is_other_protocol(data):
            self.skipped[NOT_UDP] += 1
            return None
        return Udp(data)

    def _is_whole(self, data: bytes) -> bool:
        return self._is_intact(data) or is_whole_frame(data)

    def _wanted(self, udp: Udp) -> bool:
        if not (wanted := self._belongs(udp)):
            self.skipped["other UDP traffic"] += 1
        return wanted
