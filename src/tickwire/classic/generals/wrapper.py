"""Splits a command that is too big for a datagram into WRAPPER chunks, and joins them again."""

from dataclasses import dataclass, field

from tickwire.base.errors import ArgumentError, FormatError
from tickwire.classic.generals.commands import (
    Command,
    DisconnectFrame,
    DisconnectScreenOff,
    FrameResendRequest,
    Wrapper,
)
from tickwire.classic.generals.payload import ID_MODULUS, PayloadWriter, decode_payload, encode_tagged

CHUNK_BYTES = 444
# The biggest commands are map files, of a few megabytes at most.
MAX_WRAPPED_BYTES = 16 << 20
# Each of eight players has one or two on the way. The rest is room for late repeats of finished ones.
MAX_UNFINISHED = 64


def encode_standalone(command: Command) -> bytes:
    """The form in which `command` is cut into chunks: every tag, with nothing left out."""
    frame_in_body = isinstance(command, FrameResendRequest | DisconnectFrame | DisconnectScreenOff)
    return encode_tagged(command, command.tags.replace("F", "") if frame_in_body else command.tags)


def wrap(command: Command, first_id: int) -> list[Command]:
    """What to send: `command` itself if it fits a payload, or else its chunks, with ids from `first_id`."""
    if PayloadWriter().add(command):
        return [command]
    if not command.needs_ack:
        raise ArgumentError(
            f"this {command.name} does not fit a datagram, and has no id to be split by. Shorten it."
        )
    whole = encode_standalone(command)
    if len(whole) > MAX_WRAPPED_BYTES:
        raise ArgumentError(
            f"this {command.name} takes {len(whole)} bytes. The limit is {MAX_WRAPPED_BYTES}."
        )
    offsets = range(0, len(whole), CHUNK_BYTES)
    return [
        Wrapper(
            command.id,
            number,
            len(offsets),
            len(whole),
            offset,
            whole[offset : offset + CHUNK_BYTES],
            relay=command.relay,
            slot=command.slot,
            id=(first_id + number) % ID_MODULUS,
        )
        for number, offset in enumerate(offsets)
    ]


@dataclass
class _Unfinished:
    chunks: dict[int, Wrapper] = field(default_factory=dict)
    held_bytes: int = 0


class Reassembler:
    """Takes chunks in any order, and ignores repeats. `abandoned` counts commands given up for room."""

    def __init__(self) -> None:
        self.abandoned = 0
        # The game keys by id alone, which mixes up two senders: all players count from the same id.
        self._unfinished: dict[tuple[int, ...], _Unfinished] = {}

    def add(self, chunk: Wrapper) -> Command | None:
        """Takes one `chunk`. Returns the wrapped command once its last chunk is in, and None until then."""
        subject = f"chunk {chunk.chunk_number} of command {chunk.wrapped_id}, offset {chunk.offset}"
        if chunk.total_bytes > MAX_WRAPPED_BYTES:
            raise FormatError(
                f"{subject}: {chunk.total_bytes} bytes in all, over the limit of {MAX_WRAPPED_BYTES}"
            )
        if (
            chunk.chunk_number >= chunk.chunk_count
            or not 0 < len(chunk.data) <= chunk.total_bytes - chunk.offset
        ):
            raise FormatError(
                f"{subject}: not a part of {chunk.chunk_count} chunks and {chunk.total_bytes} bytes"
            )
        key = (chunk.slot, chunk.wrapped_id, chunk.chunk_count, chunk.total_bytes)
        parts = self._unfinished.pop(key, None) or _Unfinished()
        if chunk.chunk_number not in parts.chunks:
            parts.chunks[chunk.chunk_number] = chunk
            parts.held_bytes += len(chunk.data)
        if len(parts.chunks) == chunk.chunk_count or parts.held_bytes >= chunk.total_bytes:
            return _join(list(parts.chunks.values()), subject)
        self._unfinished[key] = parts
        if len(self._unfinished) > MAX_UNFINISHED:
            del self._unfinished[next(iter(self._unfinished))]
            self.abandoned += 1
        return None


def _join(chunks: list[Wrapper], subject: str) -> Command:
    whole = bytearray()
    for chunk in sorted(chunks, key=lambda chunk: chunk.offset):
        if chunk.offset != len(whole):
            raise FormatError(f"{subject}: the chunks overlap or leave a gap at offset {len(whole)}")
        whole += chunk.data
    commands = decode_payload(bytes(whole))
    if len(whole) != chunks[0].total_bytes or len(commands) != 1:
        raise FormatError(f"{subject}: the chunks do not add up to one command")
    return commands[0]
