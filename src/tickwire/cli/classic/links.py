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
_UDP = 17
_UDP_HEADER_BYTES = 8

NOT_UDP = "not UDP"


@dataclass(frozen=True)
class Udp:
    data: bytes
    source: str | None = None
    destination: str | None = None
    ports: tuple[int, ...] = ()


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
    return Udp(packet[at + _UDP_HEADER_BYTES : at + udp_bytes], source, destination, tuple(ports))


def _endpoint(host: bytes, port: int) -> str:
    return f"{ip_address(host)}:{port}" if len(host) == 4 else f"[{ip_address(host)}]:{port}"
