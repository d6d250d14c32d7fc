"""One who took a seat by its name may have become the host by the time that the seat's owner comes.

That host leaves. It sends the owner on to its successor, or with nobody to succeed it gives the owner the match.
"""

from collections.abc import Callable

from msgspec.structs import replace

from tickwire.base.errors import EndReason, Error, ProtocolError
from tickwire.lobby import RefusalError, Target
from tickwire.lobby.join import ADMISSION_TIMEOUT_SECONDS
from tickwire.lockstep import messages as m
from tickwire.lockstep.membership import Joiner
from tickwire.match.host.host import Host
from tickwire.match.origin import Origin
from tickwire.match.peer.local_player import LocalPlayer
from tickwire.match.save import Save
from tickwire.match.states import Hosting, Joining
from tickwire.transport import MAX_BULK_BYTES, fingerprint, is_relayed


def must_vacate(host: Host, me: LocalPlayer, joiner: Joiner, player: int | None) -> bool:
    """Not so a match's first host, who chose its seat by resuming a save."""
    is_owner = player == host.router.host and joiner.key != me.key.public and not joiner.request.spectate
    return is_owner and host.router.term.epoch > 0


def vacate(host: Host, owner: Joiner, save: Callable[[], bytes]) -> None:
    """The host is to leave once its `seat_owner` has the message. Raises RefusalError."""
    refusal = RefusalError(
        EndReason.full,
        "the host took this seat by its name, and cannot pass the match on. Ask it to close, and join again.",
    )
    if successor := host.membership.successor():
        member = next(each for each in host.router.members if each.player == successor[0])
        if is_relayed(member.link.address) != is_relayed(owner.link.address):
            raise refusal
        message = m.Vacated(host.router.config, member.link.address, member.key, b"")
    else:
        try:
            data = replace(Save.read(save()), seat_secret=None).encode()
        except Error:
            raise refusal from None
        message = m.Vacated(host.router.config, None, b"", data)
    if len(encoded := m.encode(message)) > MAX_BULK_BYTES:
        raise refusal
    owner.link.send_bulk(encoded)
    host.seat_owner = owner.link


def has_vacated(host: Host) -> bool:
    """An owner that is lost on the way takes nothing from this host."""
    link = host.seat_owner
    return link is not None and (link.closure.by_peer if link.closure else not link.backlog_bytes)


def take_seat(me: LocalPlayer, vacated: m.Vacated) -> Joining | Hosting:
    if vacated.address:
        target = Target((vacated.address,), fingerprint(vacated.key))
        return Joining.at_successor(me, target, me.clock.awake + ADMISSION_TIMEOUT_SECONDS)
    try:
        origin = Origin(me.spec, me.endpoint.entropy, Save.decode(vacated.save, me.spec), me.name, me.key)
    except Error as error:
        raise ProtocolError(f"it sent an invalid save ({error})") from None
    me.keyring.keys = origin.keys
    return Hosting.begin(me, vacated.config, origin, players=1)
