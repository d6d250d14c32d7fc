"""A joiner's hello and password, invites and seat secrets, and the beacons of the local network."""

from contextlib import contextmanager

import msgspec

import tickwire as tw
from fuzz.game import SPEC, Game
from fuzz.inputs import accepts, join, split
from tickwire.lobby import Invite, Listing, RelayRoom, looks_like_code, parse_seat, seat_text
from tickwire.lobby.beacon import Advertiser, Beacon
from tickwire.lobby.codes import decode_code, encode_code
from tickwire.lobby.messages import ADMITTED, PASSWORD_REPLY, PROTOCOL, Hello
from tickwire.lobby.password import SHARE_BYTES, PasswordExchange
from tickwire.lockstep import messages
from tickwire.session.io import SessionIO
from tickwire.transport import MAX_MESSAGE_BYTES, KeyPair

IDENTITY = SPEC.identity()
KEY = KeyPair(b"j" * 32)


def hello(data):
    """The first messages after a true handshake with a running host, on the virtual network."""
    with _dialled(spectators=1) as (connection, run):
        for piece in split(data):
            connection.send(piece[:MAX_MESSAGE_BYTES])
        return ADMITTED in run(8)


def password(data):
    """The pieces are a joiner's share, its proof, and the ticket that follows. For an empty one, the true one goes."""
    share, proof, ticket = (*split(data[:1000]), b"", b"")[:3]
    with _dialled(password="open", admit=_admit) as (connection, run):
        run(4)
        exchange = PasswordExchange("open", connection.handshake_hash, dials=True)
        request = messages.encode(messages.Request())
        connection.send(
            PROTOCOL + msgspec.msgpack.encode(Hello(IDENTITY, "Zoë", b"", share or exchange.share, request))
        )
        for reply in run(4):
            true_proof = exchange.proof(reply.removeprefix(PASSWORD_REPLY)[:SHARE_BYTES])
            connection.send((proof or true_proof) + ticket)
        return ADMITTED in run(4)


def password_seeds():
    return [join([b"", b"", msgspec.msgpack.encode("ticket")])]


def _admit(name, ticket):
    if not ticket:
        raise tw.Error("bring a ticket")
    return ticket


@contextmanager
def _dialled(**settings):
    """Yields a connection to a host, and a function that runs some frames and returns what the host said in them."""
    network = tw.testing.Network(seed=0, latency=0)
    with tw.host(Game, max_players=2, seed=1, network=network, **settings) as host:
        io, target = SessionIO.dialling(network, host.address)
        connection = io.endpoint.dial(target.addresses, KEY)

        def run(frames):
            for _ in range(frames):
                network.advance(0.01)
                io.read()
                io.write()
                host.update()
            assert host.active, "a joiner ended the match"
            return connection.receive()

        yield connection, run


def hello_seeds():
    handover = messages.Handover((messages.HandoverStep(0, (1,), bytes(64)),))
    status = messages.ElectionStatus(0, bytes(16), True, True, True, 0, 1, 1, (0, 1), handover, bytes(64))
    requests = [messages.Request(), messages.Request(spectate=True), messages.Request(migrating=status)]
    hellos = [Hello(IDENTITY, "Zoë", bytes(32), b"", messages.encode(each), "ticket") for each in requests]
    return [PROTOCOL + msgspec.msgpack.encode(each) for each in hellos]


def invite(data):
    """As pasted text, and as the body of a code with the right checksum."""
    text = data.decode(errors="surrogateescape")
    looks_like_code(text)
    attempts = [
        (Invite.parse, text),
        (Invite.parse, encode_code("tw", data)),
        (parse_seat, text),
        (parse_seat, encode_code("twseat", data)),
    ]
    return sum(accepts(parse, code, tw.FormatError) for parse, code in attempts) > 0


def invite_seeds():
    places = (("192.0.2.1", 7777), ("2001:db8::1", 1), ("game.example", 65535))
    relay_room = RelayRoom(bytes(16), tuple((place, bytes(8)) for place in places), bytes(8))
    texts = [Invite(bytes(16), bytes(16), places).text(), Invite(bytes(16), bytes(16), (), relay_room).text()]
    return [
        *(decode_code("tw", text) for text in texts),
        *(text.encode() for text in [*texts, seat_text(KEY)]),
    ]


def beacon(data):
    return Beacon.decode(data) is not None


def beacon_seeds():
    advertiser = Advertiser(bytes(8), lambda: Listing(IDENTITY, "Zoë", 1, 4, True))
    return [advertiser.beacon(0.0), advertiser.closing_beacon()]
