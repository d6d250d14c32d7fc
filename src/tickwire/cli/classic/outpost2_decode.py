"""`tickwire outpost2 decode`."""

from collections import Counter

from tickwire.base.errors import FormatError
from tickwire.classic import outpost2
from tickwire.classic.outpost2.packet import HEADER_BYTES, slot_of
from tickwire.cli.classic.links import Udp
from tickwire.cli.classic.printing import Fields, Printer, pairs, plain
from tickwire.cli.classic.sources import Traffic
from tickwire.cli.output import EXIT_DIFFERS

_PORTS = frozenset([47776, 47777, *range(47800, 47808)])
_ID_FIELDS = frozenset({"net_id", "new_id", "sender"})
_STATUS_NAMES = {status.value: status.name.lower() for status in outpost2.Status}


def decode(sources: list[str], printer: Printer) -> int:
    """The exit status."""
    traffic = Traffic(sources, _belongs, _is_exact)
    counts = Counter(datagrams=0, bad_checksums=0, malformed=0)
    for datagram in traffic:
        counts["datagrams"] += 1
        try:
            values, lines = _describe(datagram.udp.data)
        except FormatError as error:
            bad_checksum = isinstance(error, outpost2.PacketChecksumError)
            counts["bad_checksums" if bad_checksum else "malformed"] += 1
            values = {"problem": "checksum" if bad_checksum else "malformed", "error": str(error)}
            lines = [str(error)]
        printer.datagram(datagram, values, lines)
    total = "{datagrams} Outpost 2 datagram(s): {bad_checksums} with a bad checksum, {malformed} malformed."
    printer.summary(traffic, dict(counts), [total.format_map(counts)])
    return EXIT_DIFFERS if counts["bad_checksums"] or counts["malformed"] else 0


def _belongs(udp: Udp) -> bool:
    # An empty datagram is a host opening its NAT.
    return bool(udp.data) and (not _PORTS.isdisjoint(udp.ports) or _verified_bytes(udp.data) is not None)


def _is_exact(data: bytes) -> bool:
    return _verified_bytes(data) == len(data)


def _verified_bytes(data: bytes) -> int | None:
    try:
        found = _open(data)
    except FormatError:
        return None
    return HEADER_BYTES + len(found.payload) if isinstance(found, outpost2.Packet) else len(data)


def _open(data: bytes) -> outpost2.Packet | outpost2.DiscoveryQuery | outpost2.DiscoveryReply:
    try:
        return outpost2.decode_packet(data)
    except FormatError:
        # Tried second, as a destination id may happen to start like a discovery datagram.
        if not outpost2.is_discovery(data):
            raise
        return outpost2.decode_discovery(data)


def _describe(data: bytes) -> tuple[Fields, list[str]]:
    packet = _open(data)
    if not isinstance(packet, outpost2.Packet):
        name, values = type(packet).__name__, _fields(packet)
        return {"layer": "discovery", "name": name, "fields": values}, _lines(f"discovery {name}", values)
    if packet.is_control:
        command = outpost2.decode_control(packet.payload)
        layer, name, values = "control", type(command).__name__, _fields(command)
    else:
        message = outpost2.decode_engine(packet.payload)
        layer, name, values = "engine", message.name, plain(message)
        del values["body"]
        values |= {"data": message.body.hex()} if isinstance(message.body, bytes) else _fields(message.body)
        values["flags"] = message.flags
    route = f"from {_who(packet.source, 'id 0')} to {_who(packet.destination, 'everybody')}"
    trailing_bytes = len(data) - HEADER_BYTES - len(packet.payload)
    if trailing_bytes:
        route += f", then {trailing_bytes} byte(s) that the game ignores"
    header = {"source": packet.source, "destination": packet.destination, "type": packet.type}
    return (
        {**header, "trailing_bytes": trailing_bytes, "layer": layer, "name": name, "fields": values},
        [route, *_lines(f"{layer} {name}", values)],
    )


def _fields(message: object) -> Fields:
    """Its fields, and beside each packed one what it means."""
    values: Fields = plain(message)
    if isinstance(flags := getattr(message, "flags", None), outpost2.StartupFlags):
        names = ("switches", "max_players", "mission_type", "initial_vehicles")
        values["startup_flags"] = {
            "raw": values.pop("flags"),
            **{name: plain(getattr(flags, name)) for name in names},
        }
    for holder in [values, *values.get("peers", [])]:
        if holder.get("status") in _STATUS_NAMES:
            holder["status_name"] = _STATUS_NAMES[holder["status"]]
    if isinstance(message, outpost2.EchoExternalAddress):
        values["reply_port"] = message.reply_port
    if isinstance(message, outpost2.Turn):
        for block, described in zip(message.blocks, values["blocks"], strict=True):
            described["name"] = block.name
            if block.name == "chat":
                described["text"] = block.data[2:].partition(b"\0")[0].decode("cp1252", "replace")
    return values


def _lines(title: str, values: Fields) -> list[str]:
    rows = values.get("peers") or values.get("blocks") or []
    brief = {name: value for name, value in values.items() if value is not rows}
    return [
        f"{title} {_pairs(brief)}".rstrip(),
        *(f"  {index}: {_pairs(row)}" for index, row in enumerate(rows)),
    ]


def _pairs(values: Fields) -> str:
    return " ".join(
        f"{name}={value:08X}" if name in _ID_FIELDS else pairs({name: value})
        for name, value in values.items()
        if value != ""
    )


def _who(net_id: int, if_zero: str) -> str:
    return f"{net_id:08X} (slot {slot_of(net_id)})" if net_id else if_zero
