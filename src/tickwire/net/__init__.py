"""Sockets, clocks and entropy, real or virtual. The only network I/O in the library is here."""

from tickwire.net.addresses import MAX_PORT, format_address, is_loopback, parse_address, parse_bare_address
from tickwire.net.medium import Medium, NoSocket, Socket
from tickwire.net.udp import RealMedium
