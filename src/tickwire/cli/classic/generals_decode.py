"""`tickwire generals decode`.

A bad packet CRC is one datagram damaged on its way; the game drops it and the sender retries. A logic CRC mismatch
means that the simulations differ. Neither implies the other.

Captures are read as a stream, but `generals decode` keeps every synchronized command in memory until the input ends.
"""

from collections import Counter
from dataclasses import fields

from tickwire.base.errors import FormatError
from tickwire.classic import generals
from tickwire.classic.generals import Command, GameCommand, GameMessage
from tickwire.cli.classic.generals_crcs import crc_fields, crc_lines
from tickwire.cli.classic.links import Udp
from tickwire.cli.classic.printing import Fields, Printer, first_few, pairs, plain, show
from tickwire.cli.classic.sources import Datagram, Traffic
from tickwire.cli.classic.stalls import CapturedMatch
from tickwire.cli.output import EXIT_DIFFERS

_GAME_PORT = 8088
_LOBBY_PORT = 8086  # The same envelope, with another payload.
_HEADER_TAGS = {"frame": "F", "relay": "R", "slot": "P", "id": "C"}


def decode(sources: list[str], printer: Printer) -> int:
    """The exit status."""
    traffic = Traffic(sources, _belongs, _is_intact)
    decoder = _Decoder()
    for datagram in traffic:
        printer.datagram(datagram, *decoder.read(datagram))
    counts = decoder.counts
    lines = [f"{counts['datagrams']} Generals datagram(s), {counts['commands']} command(s)."]
    if counts["bad_packet_crcs"]:
        lines.append(
            f"{counts['bad_packet_crcs']} with a bad packet CRC: damage on the way, which the game drops."
        )
    if counts["malformed"]:
        lines.append(f"{counts['malformed']} malformed.")
    findings: Fields = {"crc_frames": 0, "mismatches": [], "missing": [], "stalls": []}
    for number, match in enumerate(decoder.matches, 1):
        stalls, crcs = list(match.stalls()), match.compare_logic_crcs()
        found = crc_fields(crcs) | {
            "stalls": [
                {
                    **plain(stall.status),
                    "outcome": stall.outcome,
                    "seconds": stall.seconds,
                    "text": str(stall.status),
                }
                for stall in stalls
            ]
        }
        findings["crc_frames"] += found.pop("crc_frames")
        for key, items in found.items():
            findings[key] += [{"match": number, **item} for item in items]
        lines += [f"Match {number}:"] if len(decoder.matches) > 1 else []
        # Gaps in the capture go last, so that they cannot crowd out a real stall.
        lines += first_few(
            [str(stall) for stall in sorted(stalls, key=lambda stall: stall.outcome == "uncaptured")]
        )
        lines += crc_lines(crcs, "slot {}".format) if crcs.crc_frames else []
    printer.summary(traffic, {**counts, **findings}, lines)
    return EXIT_DIFFERS if findings["mismatches"] or counts["bad_packet_crcs"] or counts["malformed"] else 0


def _belongs(udp: Udp) -> bool:
    return _LOBBY_PORT not in udp.ports and (_GAME_PORT in udp.ports or generals.has_magic(udp.data))


def _is_intact(data: bytes) -> bool:
    try:
        payload = generals.decode_datagram(data)
        # 32 zeros leave the checksum as it is, so it also fits a datagram that is cut inside a run of them.
        if payload.endswith(b"\0"):
            generals.decode_payload(payload)
    except FormatError:
        return False
    return True


class _Decoder:
    def __init__(self) -> None:
        self.counts = Counter(datagrams=0, commands=0, bad_packet_crcs=0, malformed=0)
        self.matches = [CapturedMatch()]
        self._reassembler = generals.Reassembler()

    def read(self, datagram: Datagram) -> tuple[Fields, list[str]]:
        self.counts["datagrams"] += 1
        values: Fields = {"commands": []}
        lines = []
        try:
            for command in generals.decode_payload(generals.decode_datagram(datagram.udp.data)):
                inner = self._reassembler.add(command) if isinstance(command, generals.Wrapper) else None
                for found in filter(None, [command, inner]):
                    self._note(found, datagram.seconds)
                    described, line = _describe(found)
                    values["commands"].append(
                        described | {"reassembled": True} if found is inner else described
                    )
                    lines.append(f"reassembled: {line}" if found is inner else line)
        except FormatError as error:
            bad_crc = isinstance(error, generals.PacketChecksumError)
            self.counts["bad_packet_crcs" if bad_crc else "malformed"] += 1
            values |= {"problem": "packet_crc" if bad_crc else "malformed", "error": str(error)}
            lines.append(str(error))
        return values, lines

    def _note(self, command: Command, seconds: float | None) -> None:
        self.counts["commands"] += 1
        if self.matches[-1].is_followed_by(command):
            self.matches.append(CapturedMatch())
        self.matches[-1].add(command, seconds)


def _describe(command: Command) -> tuple[Fields, str]:
    carried = [field.name for field in fields(command) if _HEADER_TAGS.get(field.name, "T") in command.tags]
    values = {name: plain(getattr(command, name)) for name in carried if name != "message"}
    line = f"{command.name} {pairs(values)}"
    if isinstance(command, GameCommand):
        message = command.message
        arguments = [[kind.name.lower(), plain(value)] for kind, value in message.arguments]
        values |= {"message": message.name, "message_number": message.number, "arguments": arguments}
        line += f" {message.name}({_show_arguments(message, arguments)})"
    return {"type": command.name, **values}, line


def _show_arguments(message: GameMessage, arguments: list[list[object]]) -> str:
    if message.logic_crc is not None:
        return f"{message.logic_crc:08X}"
    return ", ".join(f"{kind} {show(value)}" for kind, value in arguments)
