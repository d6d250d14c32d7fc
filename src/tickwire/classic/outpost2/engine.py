"""The payload of a game-engine packet. One community client is the only source for it, so whatever does not
fit a known layout stays as bytes.

u8 flags | u8 sequence | u8 newest A received | u8 newest B received | u8 command | body
"""

from dataclasses import dataclass
from typing import Annotated

from tickwire.base.errors import ArgumentError, FormatError
from tickwire.classic._layout import (
    BYTE,
    DWORD,
    I32,
    U8,
    U32,
    Cursor,
    Raw,
    Repeated,
    read_fields,
    write_field,
    write_fields,
)
from tickwire.classic.outpost2.fields import SLOTS, TEXT, FixedText, Flags

_COMMAND_NAMES = {
    1: "lobby_state", 2: "change_setting", 3: "announce_player", 5: "removed", 6: "lobby_chat", 7: "prepare",
    8: "load", 9: "loaded_or_go", 10: "abort_start", 11: "quit", 12: "turn",
}  # fmt: skip
_BLOCK_NAMES = {
    0x00: "no_op", 0x01: "doze", 0x02: "move", 0x03: "dock", 0x04: "garage_dock", 0x05: "stop", 0x06: "build",
    0x07: "build_wall", 0x09: "produce", 0x14: "self_destruct", 0x15: "scatter", 0x16: "research",
    0x17: "train_scientists", 0x24: "attack", 0x25: "guard", 0x26: "stand_ground", 0x30: "chat", 0x31: "quit",
    0x32: "ally", 0x34: "machine_settings",
}  # fmt: skip


@dataclass(frozen=True)
class Block:
    """One player's command for one turn: its `type` number and its `data`. The game drops it if `token` is 0."""

    type: int
    token: int
    data: bytes = b""

    @property
    def name(self) -> str:
        """The name of its type, or "unknown"."""
        return _BLOCK_NAMES.get(self.type, "unknown")


class _BlockCodec:
    def read(self, cursor: Cursor) -> Block:
        block_type, size = cursor.take(2)
        return Block(block_type, DWORD.read(cursor), cursor.take(size))

    def write(self, value: Block) -> bytes:
        return bytes([value.type, len(value.data)]) + DWORD.write(value.token) + value.data


@dataclass(frozen=True)
class Turn:
    """The commands, `blocks`, of the player in `slot` for the turn at `tick`."""

    slot: U8
    tick: I32
    blocks: Annotated[tuple[Block, ...], Repeated(_BlockCodec())]


@dataclass(frozen=True)
class LobbyChat:
    """A line of chat, `text`, from the player with the net id `sender`."""

    sender: U32
    text: Annotated[str, TEXT]


@dataclass(frozen=True)
class ChangeSetting:
    """Sets one of the sender's lobby settings to `value`. `selector` is 2 for race and 4 for ready."""

    selector: U32
    value: U32


@dataclass(frozen=True)
class AnnouncePlayer:
    """A new player's `player_name` and game `version`. `rest` is the bytes that follow."""

    version: U32
    player_name: Annotated[str, TEXT]
    rest: Annotated[bytes, Raw()] = bytes(52)


@dataclass(frozen=True)
class StartInfo:
    """The lobby's state, from which a match starts.

    `flags` are its settings, `mission` the mission's file, `seed` the random seed and `speed_times_4` four
    times the game speed. `version` and `files_checksum` identify the game and its files. The low three bits
    of `players` count the players, and `slot_flags`, `net_ids` and `names` have an item for each slot. What
    `unknown` means is not known.
    """

    flags: Flags
    version: U32
    unknown: U32
    players: U32
    mission: Annotated[str, FixedText(32)]
    slot_flags: Annotated[tuple[int, ...], Repeated(DWORD, SLOTS)]
    net_ids: Annotated[tuple[int, ...], Repeated(DWORD, SLOTS)]
    names: Annotated[tuple[str, ...], Repeated(FixedText(13), SLOTS)]
    speed_times_4: U32
    seed: U32
    files_checksum: U32


Body = Turn | LobbyChat | ChangeSetting | AnnouncePlayer | StartInfo | bytes

_BODIES: dict[int | None, type[Body]] = {
    1: StartInfo, 2: ChangeSetting, 3: AnnouncePlayer, 6: LobbyChat, 7: StartInfo, 8: StartInfo, 12: Turn,
}  # fmt: skip


@dataclass(frozen=True)
class EngineMessage:
    """The payload of a game-engine packet.

    The bits of `flags` are 0x02 reliable to one (A), 0x04 reliable to all (B), 0x08 the acks are valid, and
    0x20 reset. `sequence` is its number, and `ack_a` and `ack_b` are the newest of each kind received.
    `command` is None if the payload ends after the acks. `body` is bytes if it fits no known layout.
    """

    flags: U8
    sequence: U8
    ack_a: U8
    ack_b: U8
    command: int | None = None
    body: Body = b""

    @property
    def name(self) -> str:
        """The name of its command, "no_command" or "unknown"."""
        return _COMMAND_NAMES.get(self.command, "unknown") if self.command else "no_command"


def encode_engine(message: EngineMessage) -> bytes:
    """The payload of a packet of type 0 that carries `message`."""
    body = message.body
    if message.command is None and body == b"":
        return write_fields(message)
    if not isinstance(body, bytes) and type(body) is not _BODIES.get(message.command):
        raise ArgumentError(f"engine command {message.command} does not take a {type(body).__name__}")
    head = write_fields(message) + write_field(message, "command", BYTE)
    return head + (body if isinstance(body, bytes) else write_fields(body))


def decode_engine(payload: bytes) -> EngineMessage:
    """The message in the `payload` of a game-engine packet. Raises FormatError if it is under four bytes."""
    cursor = Cursor(payload, "engine payload")
    flags, sequence, ack_a, ack_b = cursor.take(4)
    command = BYTE.read(cursor) if cursor.remaining else None
    return EngineMessage(
        flags, sequence, ack_a, ack_b, command, _body(command, cursor.take(cursor.remaining))
    )


def _body(command: int | None, data: bytes) -> Body:
    if command not in _BODIES:
        return data
    cursor = Cursor(data, "engine body")
    try:
        body: Body = read_fields(_BODIES[command], cursor)
        cursor.expect_end()
    except FormatError:
        return data
    return body
