"""Finds the UDP datagram in a link-layer frame.

dpkt could do it, but Wireshark copies whole frames as hex, and hex has to work without dpkt.
"""

import struct
from dataclasses import dataclass
from ipaddress import ip_address

_ETHERNET = 1
# By pcap link type: BSD loopback (two forms), Ethernet, raw IP (four forms), Linux cooked 1 and 2.
_LINK_HEADER_BYTES = {0: 4, 108: 4, _ETHERNET: 14, 12: 0, 101: 0, 228: 0, 229: 0, 113: 16, 276: 20}
_ETHERTYPE_OFFSETS = {_ETHERNET: 12, 113: 14, 276: 0}
_VLAN_ETHERTYPES = (b"\x81\x00", b"\x88\xa8", b"\x91\x00")
_IP_ETHERTYPES = (b"\x08\x00", b"\x86\xdd")
# An ethertype and the byte after it, for IPv4, IPv6 and ARP. A damaged datagram will hardly have one by chance.
_ETHERNET_SIGNS = (b"\x08\x00\x45", b"\x86\xdd\x60", b"\x08\x06\x00")
# Ethernet pads a frame to 60 bytes. A VLAN tag or a cooked header adds to that, and a check sequence may follow.
_PADDED_BYTES, _LONGEST_PADDED_BYTES, _CHECK_SEQUENCE_BYTES = 60, 68, 4
_UDP = 17
_UDP_HEADER_BYTES = 8

NOT_UDP = "not UDP"


@dataclass(frozen=True)
class Udp:
    data: bytes
    source: str | None = None
    destination: str | None = None
    ports: tuple[int, ...] = ()
    spare_bytes: int = 0  # what its frame holds after the IP packet


def udp_in(frame: bytes, link_type: int) -> Udp | str:
    """The datagram, or why there is none."""
    if link_type not in _LINK_HEADER_BYTES:
        return f"on unsupported link type {link_type}"
    at = _LINK_HEADER_BYTES[link_type]
    if link_type in _ETHERTYPE_OFFSETS:
        ethertype = frame[_ETHERTYPE_OFFSETS[link_type] :][:2]
        while ethertype in _VLAN_ETHERTYPES:
            ethertype, at = frame[at + 2 : at + 4], at + 4
        if ethertype not in _IP_ETHERTYPES:
            return NOT_UDP
    return _udp_in_ip(frame[at:])


def udp_in_any_link(frame: bytes) -> Udp | None:
    """For pasted bytes, whose link type nobody states."""
    found = (udp_in(frame, link_type) for link_type in _LINK_HEADER_BYTES)
    return next((udp for udp in found if isinstance(udp, Udp)), None)


def is_whole_frame(frame: bytes) -> bool:
    """Whether pasted bytes are one UDP frame, no more and no less."""
    udp = udp_in_any_link(frame)
    padding_may_follow = _is_ethernet(frame) and len(frame) < _PADDED_BYTES and len(frame) % 8 == 0
    return udp is not None and not padding_may_follow and not has_surplus(frame, udp)


def has_surplus(frame: bytes, udp: Udp) -> bool:
    """Whether more follows the datagram than a link would add."""
    return udp.spare_bytes > _CHECK_SEQUENCE_BYTES and len(frame) > _LONGEST_PADDED_BYTES


def is_other_protocol(frame: bytes) -> bool:
    """Whether pasted bytes are an Ethernet frame that carries something else than UDP."""
    return _is_ethernet(frame) and udp_in(frame, _ETHERNET) == NOT_UDP


def _is_ethernet(frame: bytes) -> bool:
    return frame.startswith(_ETHERNET_SIGNS, _ETHERTYPE_OFFSETS[_ETHERNET])


def _udp_in_ip(packet: bytes) -> Udp | str:
    if len(packet) < 20:
        return NOT_UDP
    if packet[0] >> 4 == 4 and packet[9] == _UDP:
        if int.from_bytes(packet[6:8]) & 0x3FFF:
            return "IP fragments"
        at, hosts = 4 * (packet[0] & 15), (packet[12:16], packet[16:20])
        ip_payload_bytes = int.from_bytes(packet[2:4]) - at
    elif packet[0] >> 4 == 6 and packet[6] == _UDP:
        at, hosts, ip_payload_bytes = 40, (packet[8:24], packet[24:40]), int.from_bytes(packet[4:6])
    else:
        return NOT_UDP
    if len(packet) < at + max(ip_payload_bytes, _UDP_HEADER_BYTES):
        return "cut short by the capture's snap length"
    *ports, udp_bytes = struct.unpack_from(">HHH", packet, at)
    if not _UDP_HEADER_BYTES <= udp_bytes <= ip_payload_bytes:
        return NOT_UDP
    source, destination = map(_endpoint, hosts, ports)
    data = packet[at + _UDP_HEADER_BYTES : at + udp_bytes]
    return Udp(data, source, destination, tuple(ports), len(packet) - at - ip_payload_bytes)


def _endpoint(host: bytes, port: int) -> str:
    return f"{ip_address(host)}:{port}" if len(host) == 4 else f"[{ip_address(host)}]:{port}"
