"""The game's receive loop, without its socket: check each datagram, act on control, queue the rest."""

from collections import Counter, deque
from dataclasses import dataclass, replace
from enum import StrEnum

from tickwire.base.errors import ArgumentError, FormatError
from tickwire.classic.outpost2.control import (
    Control,
    JoinGranted,
    LocalListFailed,
    Peer,
    SetPlayersList,
    SetPlayersListFailed,
    StartGame,
    Status,
    UpdateStatus,
    decode_control,
    encode_control,
)
from tickwire.classic.outpost2.fields import SLOTS
from tickwire.classic.outpost2.packet import (
    CONTROL_TYPE,
    HEADER_BYTES,
    Packet,
    PacketChecksumError,
    decode_packet,
    encode_packet,
    slot_of,
)

# Five peers with 37 reliable packets each on the way come to 185.
MAX_QUEUED_PACKETS = 1024

_LEAST_DATAGRAM_BYTES = 18
_HOST_SLOT = 0


class DropReason(StrEnum):
    """Why a datagram was dropped, in the order of the checks.

    It is `too_short` for any packet, shorter than its `size_field` says, or has a wrong `checksum`. It is a
    malformed command (`bad_control`), is for another `destination`, or finds the queue full (`queue_full`).
    """

    too_short = "too_short"
    size_field = "size_field"
    checksum = "checksum"
    bad_control = "bad_control"
    destination = "destination"
    queue_full = "queue_full"


@dataclass(frozen=True)
class Receipt:
    """What became of one datagram. If neither `dropped` nor `control` is set, it was queued.

    `dropped` is why it was dropped, and `control` the control command that it was. `reply` is a datagram to
    send back to where it came from, or None.
    """

    dropped: DropReason | None = None
    control: Control | None = None
    reply: bytes | None = None


class Receiver:
    """One player's end. With `local_id` 0 it takes the id that the first JoinGranted assigns.

    At most `max_queued` packets wait for `pop`. `peers` is the players list by slot, `player_count` is the
    host's count, and `drops` counts by reason.
    """

    def __init__(self, local_id: int = 0, *, max_queued: int = MAX_QUEUED_PACKETS) -> None:
        if not 0 <= local_id <= 0xFFFFFFFF or slot_of(local_id) >= SLOTS:
            raise ArgumentError(
                f"{local_id} is no net id: it takes 32 bits, the low three a slot below {SLOTS}"
            )
        self.local_id = local_id
        self.peers = [Peer()] * SLOTS
        self.player_count = 0
        self.drops: Counter[DropReason] = Counter()
        self._max_queued = max_queued
        self._queue: deque[bytes] = deque()
        if local_id:
            self._update(slot_of(local_id), status=Status.NORMAL, net_id=local_id)

    @property
    def status(self) -> int:
        """This player's own `Status`."""
        return self.peers[slot_of(self.local_id)].status if self.local_id else Status.EMPTY

    def receive(self, datagram: bytes) -> Receipt:
        """Checks `datagram`, then acts on it or queues it. It never raises, whatever the bytes."""
        if len(datagram) < _LEAST_DATAGRAM_BYTES:
            return self._drop(DropReason.too_short)
        try:
            packet = decode_packet(datagram)
        except PacketChecksumError:
            return self._drop(DropReason.checksum)
        except FormatError:
            return self._drop(DropReason.size_field)
        if packet.is_control:
            return self._receive_control(packet)
        if packet.destination not in (0, self.local_id):
            return self._drop(DropReason.destination)
        if len(self._queue) >= self._max_queued:
            return self._drop(DropReason.queue_full)
        self._queue.append(bytes(datagram[: HEADER_BYTES + len(packet.payload)]))
        return Receipt()

    def pop(self) -> bytes | None:
        """The oldest packet for the engine, exactly 14 + size bytes. None if there is none."""
        return self._queue.popleft() if self._queue else None

    def _receive_control(self, packet: Packet) -> Receipt:
        try:
            command = decode_control(packet.payload)
        except FormatError:
            return self._drop(DropReason.bad_control)
        sender_slot = slot_of(packet.source)
        match command:
            case JoinGranted(new_id=new_id) if _HOST_SLOT < slot_of(new_id) < SLOTS:
                self._join(new_id, host_id=packet.source)
            case SetPlayersList(player_count=count) if count <= SLOTS:
                self._take_list(command)
            case SetPlayersListFailed():
                self._fail_list()
            case UpdateStatus(status=status) if sender_slot < SLOTS:
                self._update(sender_slot, status=max(status, self.peers[sender_slot].status))
                return Receipt(control=command)
            case JoinGranted() | SetPlayersList() | UpdateStatus():
                return self._drop(DropReason.bad_control)
            case _:
                return Receipt(control=command)
        reply = _control_datagram(UpdateStatus(self.status), self.local_id, self.peers[_HOST_SLOT].net_id)
        return Receipt(control=command, reply=reply)

    def _join(self, new_id: int, host_id: int) -> None:
        if not self.local_id:
            self.local_id = new_id
            self._update(slot_of(new_id), status=Status.NORMAL, net_id=new_id)
        if not self.peers[_HOST_SLOT].net_id:
            self._update(_HOST_SLOT, status=max(Status.NORMAL, self.peers[_HOST_SLOT].status), net_id=host_id)

    # The host repeats both commands below. Each acts on a change of status, so the engine hears of it once,
    # and that is why their notices may pass the limit of the queue.
    def _take_list(self, command: SetPlayersList) -> None:
        if self.status == Status.NORMAL:
            self.player_count, self.peers = command.player_count, list(command.peers)
            self._update(slot_of(self.local_id), status=Status.LIST_RECEIVED, net_id=self.local_id)
            self._queue.append(_control_datagram(StartGame()))

    def _fail_list(self) -> None:
        if self.local_id and self.status < Status.LIST_FAILED:
            self._update(slot_of(self.local_id), status=Status.LIST_FAILED)
            self._update(_HOST_SLOT, status=Status.LIST_FAILED)
            self._queue.append(_control_datagram(LocalListFailed()))

    def _update(self, slot: int, *, status: int, net_id: int = 0) -> None:
        self.peers[slot] = replace(self.peers[slot], status=status, net_id=net_id or self.peers[slot].net_id)

    def _drop(self, reason: DropReason) -> Receipt:
        self.drops[reason] += 1
        return Receipt(dropped=reason)


def _control_datagram(command: Control, source: int = 0, destination: int = 0) -> bytes:
    return encode_packet(Packet(source, destination, CONTROL_TYPE, encode_control(command)))
