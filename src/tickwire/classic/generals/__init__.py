"""The datagrams, lockstep rules and replays of Command & Conquer Generals and Zero Hour.

Start the gate of a new match at frame 30: the game presets frames 1 to 29 as empty, and nobody announces them. `poll`
discards the frame when it gives RESEND, so call `blockers` first to learn which slot to ask.

The encoder writes the game's bytes, one flaw included: `Z`, the one-byte form of the next ack or empty FRAMEINFO,
ignores the slot. Put such commands from different slots in different payloads if their numbers might run on.

It differs from the game in these ways:

- A command of 477 or 478 bytes is wrapped. The game never sends it.
- Chunks are grouped by sender as well as by id.
- An unknown tag, a short body or a stray `Z` is an error. Commands come back in the order of the wire, and a header
  field that a type does not carry is 0.
- There is no connection: acks and retries are decoded, but sending them is up to you.
"""

from tickwire.classic.generals.commands import (
    Ack,
    AckBoth,
    AckStage1,
    AckStage2,
    Chat,
    Command,
    DestroyPlayer,
    DisconnectChat,
    DisconnectFrame,
    DisconnectKeepAlive,
    DisconnectPlayer,
    DisconnectScreenOff,
    DisconnectVote,
    File,
    FileAnnounce,
    FileProgress,
    FrameInfo,
    FrameResendRequest,
    GameCommand,
    KeepAlive,
    LoadComplete,
    PacketRouterAck,
    PacketRouterQuery,
    PlayerLeave,
    Progress,
    RunAhead,
    RunAheadMetrics,
    TimeoutStart,
    Wrapper,
)
from tickwire.classic.generals.crc_check import CrcComparison, CrcMismatch, MissingCrc, compare_logic_crcs
from tickwire.classic.generals.datagram import (
    MAX_PAYLOAD_BYTES,
    PacketChecksumError,
    decode_datagram,
    encode_datagram,
    has_magic,
    packet_checksum,
    scramble,
    state_checksum,
    unscramble,
)
from tickwire.classic.generals.gate import FrameGate, Readiness, SlotStatus, execution_order
from tickwire.classic.generals.messages import ArgumentKind, GameMessage
from tickwire.classic.generals.payload import PayloadWriter, decode_payload, encode_payload
from tickwire.classic.generals.replay import Record, ReplayReader, encode_record
from tickwire.classic.generals.replay_header import ReplayHeader, ReplayPlayer, encode_replay_header
from tickwire.classic.generals.timing import RunAheadPlan, execution_frame, plan_run_ahead
from tickwire.classic.generals.wrapper import Reassembler, encode_standalone, wrap

__all__ = [
    "MAX_PAYLOAD_BYTES",
    "Ack",
    "AckBoth",
    "AckStage1",
    "AckStage2",
    "ArgumentKind",
    "Chat",
    "Command",
    "CrcComparison",
    "CrcMismatch",
    "DestroyPlayer",
    "DisconnectChat",
    "DisconnectFrame",
    "DisconnectKeepAlive",
    "DisconnectPlayer",
    "DisconnectScreenOff",
    "DisconnectVote",
    "File",
    "FileAnnounce",
    "FileProgress",
    "FrameGate",
    "FrameInfo",
    "FrameResendRequest",
    "GameCommand",
    "GameMessage",
    "KeepAlive",
    "LoadComplete",
    "MissingCrc",
    "PacketChecksumError",
    "PacketRouterAck",
    "PacketRouterQuery",
    "PayloadWriter",
    "PlayerLeave",
    "Progress",
    "Readiness",
    "Reassembler",
    "Record",
    "ReplayHeader",
    "ReplayPlayer",
    "ReplayReader",
    "RunAhead",
    "RunAheadMetrics",
    "RunAheadPlan",
    "SlotStatus",
    "TimeoutStart",
    "Wrapper",
    "compare_logic_crcs",
    "decode_datagram",
    "decode_payload",
    "encode_datagram",
    "encode_payload",
    "encode_record",
    "encode_replay_header",
    "encode_standalone",
    "execution_frame",
    "execution_order",
    "has_magic",
    "packet_checksum",
    "plan_run_ahead",
    "scramble",
    "state_checksum",
    "unscramble",
    "wrap",
]
