"""`tw.serve`: the snapshot mode's server, joined to a wire. NumPy is imported only once one is made."""

from collections.abc import Iterable
from typing import Generic, TypeVar

from tickwire.base.arguments import optional_text, seconds, whole_number
from tickwire.base.errors import ArgumentError, EndReason
from tickwire.base.identity import SNAPSHOT_MODE
from tickwire.lobby import Admission, Listing, MatchKeys
from tickwire.model.commands import MAX_COMMAND_BYTES
from tickwire.model.declaration import spec_of
from tickwire.model.events import Ended, Event
from tickwire.model.tick import Setup
from tickwire.net import Medium
from tickwire.session.base import End
from tickwire.session.channel import LaneChannel
from tickwire.session.common import MAX_TICK_RATE, RosterEntry, Stats, choose_seed
from tickwire.session.io import DEFAULT_PORT, SessionIO, medium_of
from tickwire.transport import Address

G = TypeVar("G")

# More than one Python process can send frames to at a playable rate.
MAX_CLIENTS = 1024
# How long a finished server waits for slow clients to take the last frame and the result.
MAX_LINGER_SECONDS = 3.0
# A client's largest message is a USERFRAME just under the size of the largest input, with one more input.
MAX_CLIENT_MESSAGE_BYTES = 3 * MAX_COMMAND_BYTES


class Server(End, Generic[G]):
    """Runs the game and sends it to whoever connects. Made by `tw.serve`."""

    def __init__(
        self,
        game_class: type[G],
        *,
        port: int,
        bind: str | None,
        max_players: int,
        password: str | None,
        seed: int | None,
        options: object,
        tick_rate: int,
        send_rate: int,
        timeout: float,
        relay: str | Iterable[str] | None,
        advertise: bool,
        network: Medium | None,
    ) -> None:
        from tickwire.snapshot.authority import Authority
        from tickwire.snapshot.schema import Schema

        spec, medium = spec_of(game_class), medium_of(network)
        schema, identity = Schema(spec), spec.identity(SNAPSHOT_MODE)
        self._max_players = whole_number("max_players", max_players, 1, MAX_CLIENTS)
        self._timeout = seconds("timeout", timeout)
        send_rate = whole_number("send_rate", send_rate, 1, MAX_TICK_RATE)
        setup = Setup(
            choose_seed(seed, medium.entropy),
            whole_number("tick_rate", tick_rate, 1, MAX_TICK_RATE),
            spec.decode_options(spec.encode_options(options)),
            {},
        )
        self._keys = MatchKeys.generate(medium.entropy, optional_text("password", password))
        self._channels: dict[int, LaneChannel] = {}
        self._finished_at: float | None = None

        def listing() -> Listing:
            locked = self._keys.password_key is not None
            return Listing(identity, game_class.__name__, len(self._channels), self._max_players, locked)

        self._io = SessionIO.listening(
            self, medium, bind=bind, port=port, relay=relay, advertise=listing if advertise else None
        )
        self._admission = Admission(self._io.endpoint, self._keys, identity)
        self._authority = Authority(spec, schema, setup, send_rate, self._timeout, self._io.endpoint.drops)

    @property
    def game(self) -> G | None:
        """None until the first `update()`."""
        game: G | None = self._authority.game
        return game

    @property
    def tick(self) -> int:
        """The ticks run so far."""
        return self._authority.tick

    @property
    def address(self) -> Address | None:
        return self._io.address

    @property
    def invite(self) -> str:
        return self._io.invite(self._keys)

    @property
    def roster(self) -> dict[int, RosterEntry]:
        """`behind` is how long a frame has waited for its acknowledgement, beyond the round trip."""
        now, roster = self._io.medium.now, {}
        for player, channel in self._channels.items():
            client = self._authority.clients[player]
            behind = max(0.0, client.frames.unacknowledged_seconds(now) - channel.rtt)
            roster[player] = RosterEntry(client.name, channel.rtt, behind)
        return roster

    @property
    def stats(self) -> Stats:
        return Stats.gather(self._io.endpoint, [channel.connection for channel in self._channels.values()])

    def kick(self, player: int) -> None:
        if player not in self._channels:
            raise ArgumentError(f"there is no player {player!r} to kick. The ids are in `server.roster`.")
        del self._channels[player]
        self._authority.clients[player].dismiss(EndReason.kicked, "the server removed you from the match")

    def close(self) -> None:
        message = "the server was closed"
        self._end(self._authority.ended or Ended(EndReason.closed, message), message)

    def _update(self, now: float) -> list[Event]:
        if failure := self._io.failure:
            self._end(Ended(EndReason.unreachable, failure))
            return []
        authority = self._authority
        authority.receive()
        self._release_closed()
        self._admit(now)
        try:
            events = [] if authority.ended else authority.run(now)
        except Exception as error:
            # What the game raised may hold what players must not see, so they are told only that it did.
            self._end(Ended(EndReason.error, str(error)), "the server's game raised an error")
            raise
        # The ticks may have dismissed some.
        self._release_closed()
        if authority.ended:
            self._finished_at = now if self._finished_at is None else self._finished_at
            delivered = all(channel.delivered for channel in self._channels.values())
            if delivered or now > self._finished_at + MAX_LINGER_SECONDS:
                self._end(authority.ended, authority.ended.message)
        return events

    def _release_closed(self) -> None:
        for player, channel in list(self._channels.items()):
            if closure := channel.connection.closure:
                del self._channels[player]
                if client := self._authority.clients.get(player):
                    client.leave(closure.reason)

    def _admit(self, now: float) -> None:
        for joining in self._admission.poll(now):
            if self._authority.ended:
                joining.refuse(EndReason.finished, "the match is over")
            elif len(self._channels) >= self._max_players:
                joining.refuse(EndReason.full, f"the server is full, with {self._max_players} player(s)")
            else:
                joining.admit()
                joining.connection.timeout = self._timeout
                joining.connection.receive_limit_bytes = MAX_CLIENT_MESSAGE_BYTES
                channel = LaneChannel(joining.connection)
                self._channels[self._authority.admit(channel, joining.name)] = channel

    def _end(self, ending: Ended, farewell: str = "") -> None:
        for channel in self._channels.values():
            channel.close(ending.reason, farewell)
        self._channels.clear()
        super()._end(ending)


def serve(
    Game: type[G],  # noqa: N803
    *,
    port: int = DEFAULT_PORT,
    bind: str | None = None,
    max_players: int = 16,
    password: str | None = None,
    seed: int | None = None,
    options: object = None,
    tick_rate: int = 30,
    send_rate: int = 15,
    timeout: float = 30.0,
    relay: str | Iterable[str] | None = None,
    advertise: bool = False,
    network: Medium | None = None,
) -> Server[G]:
    """Runs the game here alone, from the first `update()`, and sends its entities `send_rate` times a second."""
    return Server(
        Game,
        port=port,
        bind=bind,
        max_players=max_players,
        password=password,
        seed=seed,
        options=options,
        tick_rate=tick_rate,
        send_rate=send_rate,
        timeout=timeout,
        relay=relay,
        advertise=advertise,
        network=network,
    )
