"""The packets and the receive loop of Outpost 2, in its retail and NetFix dialects.

A decoded name or password remembers the stale bytes after its NUL, so a packet is written back exactly.

Give each datagram to `Receiver.receive`, send the receipt's `reply` if it has one, and then `pop` the queued packets.
It makes these checks in order, and counts each drop in `drops`:

- `too_short`: Under 18 bytes.
- `size_field`: Shorter than 14 + the stated size.
- `checksum`: The checksum is wrong.
- `bad_control`: A control command of the wrong size, or with an impossible slot or count.
- `destination`: A game packet for another id than 0 or `local_id`. Control packets skip this check.
- `queue_full`: The engine has not popped enough.

Control commands act at once. Each of 1, 4 and 5 is answered with the receiver's status.

- 1 `JoinGranted`: Takes the id, if it has none.
- 4 `SetPlayersList`: At status 2: takes the list, goes to status 3, queues `StartGame`.
- 5 `SetPlayersListFailed`: Sets its own and the host's status to 4, queues `LocalListFailed` once.
- 6 `UpdateStatus`: Raises the status of the sender's slot.
- Others: None; the command is in the `Receipt`.

The checksum authenticates nothing, and the source id is not checked against the players list. The stock 64-bit Linux
build of NetFixServer pads its GUIDs, so its commands 7 and 8 show as malformed.
"""

from tickwire.classic.outpost2.control import (
    Control,
    EchoExternalAddress,
    JoinGranted,
    JoinHelpRequest,
    JoinRefused,
    JoinRequest,
    LocalJoined,
    LocalListFailed,
    Peer,
    RequestExternalAddress,
    SearchQuery,
    SearchReply,
    ServerPoke,
    SetPlayersList,
    SetPlayersListFailed,
    StartGame,
    Status,
    UnknownControl,
    UpdateStatus,
    decode_control,
    encode_control,
)
from tickwire.classic.outpost2.discovery import (
    DiscoveryQuery,
    DiscoveryReply,
    decode_discovery,
    encode_discovery,
    is_discovery,
)
from tickwire.classic.outpost2.engine import (
    AnnouncePlayer,
    Block,
    ChangeSetting,
    EngineMessage,
    LobbyChat,
    StartInfo,
    Turn,
    decode_engine,
    encode_engine,
)
from tickwire.classic.outpost2.fields import GAME_GUID, SocketAddress, StartupFlags
from tickwire.classic.outpost2.packet import Packet, PacketChecksumError, decode_packet, encode_packet
from tickwire.classic.outpost2.receiver import DropReason, Receipt, Receiver

__all__ = [
    "GAME_GUID",
    "AnnouncePlayer",
    "Block",
    "ChangeSetting",
    "Control",
    "DiscoveryQuery",
    "DiscoveryReply",
    "DropReason",
    "EchoExternalAddress",
    "EngineMessage",
    "JoinGranted",
    "JoinHelpRequest",
    "JoinRefused",
    "JoinRequest",
    "LobbyChat",
    "LocalJoined",
    "LocalListFailed",
    "Packet",
    "PacketChecksumError",
    "Peer",
    "Receipt",
    "Receiver",
    "RequestExternalAddress",
    "SearchQuery",
    "SearchReply",
    "ServerPoke",
    "SetPlayersList",
    "SetPlayersListFailed",
    "SocketAddress",
    "StartGame",
    "StartInfo",
    "StartupFlags",
    "Status",
    "Turn",
    "UnknownControl",
    "UpdateStatus",
    "decode_control",
    "decode_discovery",
    "decode_engine",
    "decode_packet",
    "encode_control",
    "encode_discovery",
    "encode_engine",
    "encode_packet",
    "is_discovery",
]
