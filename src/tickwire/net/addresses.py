"""Addresses as people type them."""

import ipaddress
import re
import unicodedata

from tickwire.base.arguments import whole_number
from tickwire.base.errors import ArgumentError
from tickwire.base.text import printable
from tickwire.transport import Address

IP = ipaddress.IPv4Address | ipaddress.IPv6Address

# The longest name that DNS carries.
MAX_HOST_CHARS = 253
MAX_PORT = 65535
# A chat message with an address in it.
MAX_ADDRESS_TEXT_CHARS = 2000

_HOST_NAME = re.compile(r"[\w.-]+")
_HOST_AND_PORT = re.compile(r"(?:\[(?P<literal>[^\]]+)\]|(?P<name>[^:]+))(?::(?P<port>[0-9]{1,9}))?")
# Quotes, brackets, Markdown and the end of a sentence.
_WRAPPING = " \t\r\n\"'`*_~|<>()[]{}.,;!?\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb\u300c\u300d\u3002"
_DOTTED = r"(?:[0-9]{1,3}(?:\.[0-9]{1,3}){3}|(?:[^\W_][\w-]*\.)+[^\W\d_]{2,}|localhost)"
# Among other words only a port marks an address. Without one, "192.0.2.7 port 80" would be misread.
_AMONG_WORDS = re.compile(
    rf"(?<![\w./@-])(?<![0-9]\n)_*((?:\[[0-9a-fA-F:.]+\]|{_DOTTED}):[0-9]{{1,9}})(?![^\W_]|[.:,]\w|\r?\n[0-9])"
)
_LABELLED = re.compile(rf"[^\d.:]+:[{re.escape(_WRAPPING)}]+({_DOTTED})")


def parse_ip(host: str) -> IP | None:
    try:
        ip = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(ip, "ipv4_mapped", None) or ip


def is_loopback(host: str) -> bool:
    ip = parse_ip(host)
    return ip.is_loopback if ip else host.lower() == "localhost"


def is_internal(host: str) -> bool:
    """Whether no machine on the internet at large can have this address. A name is never internal."""
    ip = parse_ip(host)
    # Teredo and 6to4 carry any IPv4 machine into IPv6, and some Pythons call their ranges private.
    tunnelled = isinstance(ip, ipaddress.IPv6Address) and (ip.teredo or ip.sixtofour)
    return ip is not None and not ip.is_global and not tunnelled


def is_host(host: object) -> bool:
    """Whether it has the form of an IP address or of a name."""
    if not isinstance(host, str) or len(host) > MAX_HOST_CHARS or not host.isprintable():
        return False
    return bool(parse_ip(host) or _HOST_NAME.fullmatch(host))


def check_bind(bind: object) -> str | None:
    if bind is None or bind == "":
        return None
    host = bind.removeprefix("[").removesuffix("]") if isinstance(bind, str) else ""
    if not is_host(host):
        raise ArgumentError(
            f'bind must be an address of this machine with no port, such as "127.0.0.1", not {bind!r}. '
            "Leave it out to listen on all of them."
        )
    return host


def parse_address(address: object, default_port: int) -> Address:
    """As `parse_bare_address`, and also takes one that is pasted with a label, quotes or a sentence round it."""
    if isinstance(address, str) and len(address) <= MAX_ADDRESS_TEXT_CHARS:
        address = _find_address(address) or address
    return parse_bare_address(address, default_port)


def parse_bare_address(address: object, default_port: int) -> Address:
    """Takes "host", "host:port", an IPv6 address with or without "[...]:port", or a pair."""
    host: object = None
    port: object = default_port
    if isinstance(address, tuple | list) and len(address) == 2:
        host, port = address
    elif isinstance(address, str):
        host = text = address.strip().strip("\"'")
        if parts := _HOST_AND_PORT.fullmatch(text):
            host, port = parts["literal"] or parts["name"], int(parts["port"] or default_port)
    if not is_host(host):
        raise ArgumentError(
            f"{printable(repr(address), 80)} is not an address. Write it as "
            f'"192.0.2.7:{default_port}", "example.org:{default_port}" or "[2001:db8::7]:{default_port}".'
        )
    return str(host), whole_number("port", port, 1, MAX_PORT)


def format_address(address: Address) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _find_address(pasted: str) -> str | None:
    text = "".join(char for char in pasted if unicodedata.category(char) != "Cf").strip()
    bare = text.strip(_WRAPPING)
    if parse_ip(bare):
        return bare
    # As typed first, since a name may end in a dot.
    for form in (text, bare):
        if (parts := _HOST_AND_PORT.fullmatch(form)) and is_host(parts["literal"] or parts["name"]):
            return form
    if labelled := _LABELLED.fullmatch(bare):
        return labelled[1]
    found = sorted({address.lower() for address in _AMONG_WORDS.findall(text)})
    if len(found) > 1:
        raise ArgumentError(
            f"this text holds {len(found)} different addresses: {printable(', '.join(found), 80)}. "
            "Paste only the one you mean."
        )
    return found[0] if found else None
