"""What a joiner gives as the address: an invite, a code, or a host and a port."""

from collections.abc import Iterable
from dataclasses import dataclass

from tickwire.base.errors import ArgumentError
from tickwire.base.text import printable
from tickwire.lobby import Invite, Target, looks_like_code
from tickwire.lobby.codes import CodeError
from tickwire.lobby.short_codes import CODE_CHARS, find_code, holds_address, is_code
from tickwire.net import Medium, parse_address
from tickwire.transport import Address

_NEEDS_RELAY = 'A code needs the host\'s relay: pass relay="host:port" as well.'


@dataclass(frozen=True)
class Code:
    text: str


def read_destination(address: object, default_port: int, *, has_relay: bool) -> Invite | Code | Address:
    """A computer may be called "DESK-PC01", so such a name is a code only where there is a relay to ask."""
    if not isinstance(address, str):
        return parse_address(address, default_port)
    if looks_like_code(address):
        return Invite.parse(address)
    if has_relay and (code := find_code(address)):
        return Code(code)
    if has_relay and not holds_address(address):
        raise CodeError(
            f"{printable(repr(address), 80)} is not a code, which has eight letters and digits, as in K7QM-4WXD. "
            f"Check it with the host. If it is a computer's name, add the port, as in attic:{default_port}."
        )
    try:
        return parse_address(address, default_port)
    except ArgumentError:
        if not has_relay and find_code(address):
            raise ArgumentError(f"this looks like a code. {_NEEDS_RELAY}") from None
        raise


def target_at(destination: Invite | Address, medium: Medium) -> Target:
    """For a host that is dialled directly."""
    if isinstance(destination, Invite):
        return Target(_resolve(medium, destination.addresses), destination.fingerprint, destination.token)
    host, addresses = destination[0], _resolve(medium, [destination])
    if not addresses and is_code(host):
        raise ArgumentError(f"this looks like a code, and no computer has that name. {_NEEDS_RELAY}")
    problem = f"the host name {host!r} is unknown. Check its spelling and your connection."
    return Target(addresses, problem=f"{problem} {_NEEDS_RELAY}" if _could_be_code(host) else problem)


def _could_be_code(host: str) -> bool:
    return not holds_address(host) and sum(map(str.isalnum, host)) == CODE_CHARS


def _resolve(medium: Medium, places: Iterable[Address]) -> tuple[Address, ...]:
    return tuple(dict.fromkeys(address for place in places for address in medium.resolve(*place)))
