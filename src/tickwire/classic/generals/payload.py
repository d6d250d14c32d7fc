"""A datagram's payload: a run of one-letter tags.

T, F, R, P and C each set a register, and are left out when it already holds the value. D is a command's body
and takes the registers as its header. Z is the successor of the previous command: the next empty FRAMEINFO,
or the ack of the next id.
"""

from collections.abc import Iterable
from dataclasses import replace

from tickwire.base.errors import ArgumentError
from tickwire.classic._layout import BYTE, DWORD, WORD, Cursor, write_field
from tickwire.classic.generals.commands import TYPES, Ack, Command, FrameInfo
from tickwire.classic.generals.datagram import MAX_PAYLOAD_BYTES

ID_MODULUS = 1 << 16

_REGISTERS = {
    "T": ("number", BYTE),
    "F": ("frame", DWORD),
    "R": ("relay", BYTE),
    "P": ("slot", BYTE),
    "C": ("id", WORD),
}
# The id register holds the id that the next command has unless it says otherwise.
_INITIAL_VALUES = {"T": 0, "F": 0, "R": 0, "P": 0, "C": 1}


def encode_tagged(command: Command, tags: Iterable[str]) -> bytes:
    """These tags of the command's header, then its body."""
    header = [tag.encode() + write_field(command, *_REGISTERS[tag]) for tag in tags]
    return b"".join([*header, b"D", command._write_body()])


class PayloadWriter:
    """Fills one payload with the same bytes as the game. `payload` is what has been written so far."""

    def __init__(self) -> None:
        self.payload = b""
        self._registers = dict(_INITIAL_VALUES)
        self._previous: Command | None = None

    def add(self, command: Command) -> bool:
        """Appends `command`. False, with nothing written, if it does not fit."""
        values = {tag: getattr(command, _REGISTERS[tag][0]) for tag in command.tags}
        changed = {tag for tag, value in values.items() if value != self._registers[tag]}
        if "P" in changed:
            changed.add("C")
        encoded = encode_tagged(command, [tag for tag in command.tags if tag in changed])
        if _is_successor(command, self._previous):
            encoded = b"Z"
            values.pop("P")
        if len(self.payload) + len(encoded) > MAX_PAYLOAD_BYTES:
            return False
        if command.needs_ack:
            values["C"] += 1  # The game does not wrap this sum, so it spells out id 0 after 65535.
        self.payload += encoded
        self._registers |= values
        self._previous = command
        return True


def encode_payload(commands: Iterable[Command]) -> bytes:
    """One payload that holds `commands`. Raises `tw.Error` if they do not fit."""
    writer = PayloadWriter()
    for index, command in enumerate(commands):
        if not writer.add(command):
            raise ArgumentError(
                f"command {index}, a {command.name}, takes the payload past {MAX_PAYLOAD_BYTES} bytes. "
                "Fill several payloads with PayloadWriter, and split big commands with wrap()."
            )
    return writer.payload


def decode_payload(payload: bytes) -> list[Command]:
    """The commands in `payload`, in the order of the wire. Raises FormatError if it is malformed."""
    cursor = Cursor(payload, "payload")
    registers = dict(_INITIAL_VALUES)
    commands: list[Command] = []
    while cursor.remaining:
        tag = chr(BYTE.read(cursor))
        if tag in _REGISTERS:
            registers[tag] = _REGISTERS[tag][1].read(cursor)
            continue
        if tag not in "DZ":
            raise cursor.error(f"unknown tag 0x{ord(tag):02X}", cursor.offset - 1)
        kind = TYPES.get(registers["T"])
        if kind is None:
            raise cursor.error(f"unknown command type {registers['T']}", cursor.offset - 1)
        if tag == "Z" and kind is FrameInfo:
            registers["F"] = (registers["F"] + 1) & 0xFFFFFFFF
        header = {_REGISTERS[carried][0]: registers[carried] for carried in kind.tags[1:]}
        previous = commands[-1] if commands and type(commands[-1]) is kind else None
        if tag == "D":
            commands.append(kind._read_body(cursor, **header))
        elif isinstance(previous, FrameInfo):
            commands.append(FrameInfo(0, **header))
        elif isinstance(previous, Ack):
            commands.append(replace(previous, acked_id=(previous.acked_id + 1) % ID_MODULUS, **header))
        else:
            raise cursor.error("a Z that follows neither a FRAMEINFO nor an ack", cursor.offset - 1)
        if kind.needs_ack:
            registers["C"] = (registers["C"] + 1) % ID_MODULUS
    return commands


def _is_successor(command: Command, previous: Command | None) -> bool:
    """The game's test for Z. It does not compare `slot`, so a Z always decodes with the previous one."""
    if previous is None or (command.number, command.relay) != (previous.number, previous.relay):
        return False
    if isinstance(command, Ack) and isinstance(previous, Ack):
        return (command.acked_id - 1, command.original_slot) == (previous.acked_id, previous.original_slot)
    follows = (command.frame - 1, command.id - 1) == (previous.frame, previous.id)
    return follows and isinstance(command, FrameInfo) and command.command_count == 0
