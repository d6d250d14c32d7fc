"""Who is connected to the router, and the joins and leaves that the log has yet to record."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tickwire.base.errors import EndReason, ProtocolError
from tickwire.lobby import MatchKeys, RefusalError, Seat, SeatTable
from tickwire.lobby.seats import (
    ASK_FOR_INVITE,
    KICKED_MESSAGE,
    OWNER_MESSAGE,
    TAKEN_OVER_MESSAGE,
    Applicant,
    default_name,
)
from tickwire.lockstep import messages as m
from tickwire.lockstep.limits import MAX_MISSED_REJOINS, MAX_SEATS, SEAT_HOLD_SECONDS
from tickwire.lockstep.link import Link
from tickwire.lockstep.log import Absent, Back, Joined, Left, Notice
from tickwire.lockstep.member import Member, Phase
from tickwire.lockstep.proofs import Term
from tickwire.lockstep.sequencer import Sequencer
from tickwire.transport import Address


@dataclass(frozen=True)
class Joiner:
    """A peer that has passed admission. It is `authenticated` if it proved the password or the invite."""

    link: Link
    key: bytes
    name: str
    authenticated: bool
    request: m.Request
    # The kicks that the match's keys had followed when it passed.
    kicks: int = 0
    is_invited: bool = False

    def require_latest_session(self, player: int | None, session_numbers: Mapping[int, int]) -> None:
        """Refuses a session whose player has joined anew since it lost touch. It cannot tell which commands ran."""
        latest = None if player is None or not self.request.migrating else session_numbers.get(player)
        if latest and not latest <= self.request.session_number <= latest + MAX_MISSED_REJOINS:
            raise RefusalError(EndReason.refused, TAKEN_OVER_MESSAGE)


class Membership:
    def __init__(
        self, config: m.MatchConfig, host: int, term: Term, members: list[Member], sequencer: Sequencer
    ) -> None:
        self._state = sequencer.log.state
        self.seats = SeatTable(self._state.seats, config.max_players, MAX_SEATS)
        self._config = config
        self._host = host
        self._term = term
        self._members = members
        self._sequencer = sequencer
        # The last host's spectators that have not come over yet, by key.
        self.expected_spectators: dict[bytes, Address | None] = {}
        # Players who are gone, while the log still has them present.
        self._departures: dict[int, EndReason] = {}
        self.session_numbers: dict[int, int] = {}

    def inherit(self, player_list: m.PlayerList, leavers: dict[int, EndReason]) -> None:
        """Takes over what the last router had decided, and those who left during the election."""
        seats = self.seats
        seats.accepting, seats.next_id = player_list.accepting, max(seats.next_id, player_list.next_id)
        seats.kicked |= player_list.kicked
        seats.revoked |= player_list.revoked
        self.expected_spectators = dict(player_list.spectators)
        self.session_numbers = dict(player_list.session_numbers)
        for player, entry in player_list.senders().items():
            seats.assign(player, entry.key)
        # One who only fell silent may be back, and is absent until then.
        gone = {
            p: why for p, why in leavers.items() if why is not EndReason.timeout or not self._config.plays_on
        }
        for player, reason in (player_list.departures | gone).items():
            if self._state.is_present(player):
                self._departures[player] = reason

    def is_known(self, key: bytes) -> bool:
        """Raises RefusalError for a kicked player."""
        return self.seats.is_known(key) or key in self.expected_spectators

    def choose(self, joiner: Joiner) -> int | None:
        """The joiner's id, or None for a spectator. Raises RefusalError."""
        request, is_expected = joiner.request, joiner.key in self.expected_spectators
        if request.spectate or is_expected:
            watching = sum(member.player is None for member in self._members)
            self.seats.require_room_to_watch(
                watching, self._config.spectators, joiner.is_invited or is_expected
            )
            return None
        applicant = Applicant(
            joiner.key,
            joiner.name,
            joiner.authenticated,
            joiner.is_invited,
            request.returning,
            request.has_identity,
        )
        connected = {member.player for member in self._members if member.player is not None}
        player = self.seats.choose(applicant, connected, self._taken(), self._host)
        joiner.require_latest_session(player, self.session_numbers)
        if request.migrating and request.session_number:
            self.session_numbers[player] = request.session_number
        elif not request.migrating and player in self.seats:
            # From a random start, so that a session from before a save was resumed is not taken for the latest.
            self.session_numbers[player] = (
                self.session_numbers.get(player, int.from_bytes(self._term.id[:4])) + 1
            )
        return player

    def add(self, joiner: Joiner, player: int | None) -> Member:
        """Seats the joiner as `player`, in place of any older connection of that player."""
        name = joiner.name
        if player is not None:
            for older in [member for member in self._members if member.player == player]:
                if older.key == joiner.key:
                    self.drop(older, EndReason.closed, TAKEN_OVER_MESSAGE)
                else:
                    self.drop(older, EndReason.refused, OWNER_MESSAGE)
            seat = self._state.seats.get(player)
            name = name or (seat.name if seat else default_name(player))
            self.seats.assign(player, joiner.key)
            self._departures.pop(player, None)
        joiner.link.timeout = self._config.timeout
        self.expected_spectators.pop(joiner.key, None)
        tag_key = b"" if player is None else self._term.tag_key(player)
        self._members.append(
            Member(joiner.link, player, name, joiner.key, joiner.request.signing_key, tag_key)
        )
        return self._members[-1]

    def drop(self, member: Member, reason: EndReason, message: str = "") -> None:
        # One that is silent may only be asleep, and is welcome to dial again.
        is_final = reason is EndReason.timeout and member.silence < self._config.patience_seconds
        member.link.close(reason, message, m.FINAL * is_final)
        member.move(Phase.GONE)
        self._members.remove(member)
        if (player := member.player) is None:
            return
        self._sequencer.schedule()
        if reason is not EndReason.closed:
            self._sequencer.discard_waiting(player)
        if self._state.is_present(player) and not self._is_kept_for_owner(player):
            self._departures[player] = reason

    def expel(self, member: Member, error: ProtocolError) -> None:
        self.drop(member, EndReason.protocol, f"the host removed this player: {error}")

    def kick(self, player: int) -> list[Notice]:
        """Removes a player, or frees the seat held for one who is gone. Returns what the log must say now."""
        kicks, seat = self.seats.kicks, self._state.seats.get(player)
        # The log may not know yet that one who came by name had this seat, and would blame the owner.
        is_logged = self.seats.kick(player) or (seat is not None and seat.key in self.seats.revoked)
        for member in [member for member in self._members if member.player == player]:
            self.drop(member, EndReason.kicked, KICKED_MESSAGE)
            self._remove_spectators(member.link.address)
        if not self.seats.accepting:
            self._remove_spectators(None)
        if not is_logged:
            if player in self._departures:
                self._departures[player] = EndReason.closed
            return []
        if self._state.is_present(player):
            self._departures[player] = EndReason.kicked
            return []
        return [Left(player, EndReason.kicked)] * (self.seats.kicks > kicks)

    def _remove_spectators(self, machine: Address | None) -> None:
        """Those on that machine, or all. Any of them may be the player who was kicked."""

        def is_meant(address: Address | None) -> bool:
            return machine is None or (address is not None and address[0] == machine[0])

        for member in [each for each in self._members if each.player is None and is_meant(each.link.address)]:
            self.drop(member, EndReason.refused, ASK_FOR_INVITE)
        for key in [key for key, address in self.expected_spectators.items() if is_meant(address)]:
            del self.expected_spectators[key]

    def seat_founders(self) -> None:
        """Writes the players who are in before the first tick into the state that the log starts from."""
        for member in self._members:
            if member.player is not None:
                self._state.seats[member.player] = Seat(member.name, member.key)

    def release_missing(self) -> None:
        """When a host takes office. The present players who are not with it stay as absent, or leave."""
        config, state = self._config, self._state
        for player in state.present().keys() - {member.player for member in self._members}:
            if state.seats[player].claimable and not config.hold_seats:
                self._departures.setdefault(player, EndReason.closed)
            elif not (state.seats[player].claimable or config.plays_on):
                self._departures.setdefault(player, EndReason.timeout)

    def take_changes(self) -> list[Notice]:
        """For the tick that is being sealed."""
        state = self._state
        if state.tick == 0:
            return [Joined(player, seat.name, seat.key) for player, seat in sorted(state.present().items())]
        # A leave follows the player's last command, so that `step` never sees a command from nobody.
        leaving = [player for player in sorted(self._departures) if not self._sequencer.has_unsealed(player)]
        changes: list[Notice] = [Left(player, self._departures.pop(player)) for player in leaving]
        for member in self._members:
            if member.player is not None and member.phase is Phase.ACTIVE:
                seat = state.seats.get(member.player)
                if (
                    seat is None
                    or seat.left is not None
                    or (seat.name, seat.key) != (member.name, member.key)
                    or seat.claimable
                ):
                    changes.append(Joined(member.player, member.name, member.key))
        arriving, self._sequencer.arriving = self._sequencer.arriving, {}
        for player, joined in arriving.items():
            if not any(isinstance(each, Joined) and each.player == player for each in changes):
                changes.append(joined)
            if all(member.player != player for member in self._members):
                self._departures[player] = (
                    EndReason.kicked if player in self.seats.kicked else EndReason.closed
                )
        return [*changes, *self._absences({*leaving, *self._departures})]

    def _absences(self, leaving: set[int]) -> Iterator[Notice]:
        state, config = self._state, self._config
        members = {member.player: member for member in self._members}
        # With no link to time out, the log keeps the time.
        kept_ticks = (config.timeout - config.patience_seconds) * config.tick_rate
        for player, seat in state.seats.items():
            if seat.left is not None or player in leaving:
                continue
            member, since = members.get(player), state.absent.get(player)
            if since is None:
                is_missing = member is None or member.phase is Phase.ABSENT or not member.has_game
                if is_missing and (config.plays_on or seat.claimable):
                    yield Absent(player)
            elif member and member.phase is Phase.ACTIVE:
                yield Back(player)
            elif member is None and not seat.claimable and state.tick - since > kept_ticks:
                self._departures[player] = EndReason.timeout

    def _is_kept_for_owner(self, player: int) -> bool:
        """A seat of a save waits until its owner has been in the game, however often that player fails to load it."""
        return self._state.seats[player].claimable and self._config.hold_seats

    def player_list(self, keys: MatchKeys | None) -> m.PlayerList:
        """All of it. Each member is sent only its own part."""
        seats, players, spectators = self.seats, {}, dict(self.expected_spectators)
        for each in self._members:
            if each.player is None:
                spectators[each.key] = each.link.address
            else:
                players[each.player] = m.PlayerEntry(
                    each.name, each.key, each.signing_key, each.link.address, each.tag_key
                )
        departures = dict(self._departures)
        return m.PlayerList(
            players,
            seats.accepting,
            seats.next_id,
            frozenset(seats.kicked),
            departures,
            spectators,
            keys,
            frozenset(seats.revoked),
            tuple(each for each in self._sequencer.arriving.values() if each.player not in players),
            dict(self.session_numbers),
        )

    def successor(self) -> tuple[int, tuple[int, ...]] | None:
        """Who takes over if the host closes now, and whom that player is to wait for."""
        near = [p for p in self._members if p.silence < self._config.max_lag and p.player != self._host]
        seated = {p.player: p for p in near if p.player is not None and self._state.is_present(p.player)}
        successors = [
            (member.last_sequence is not None, not member.in_sync, member.phase is Phase.ABSENT, player)
            for player, member in seated.items()
            if member.has_game
        ]
        return (min(successors)[-1], tuple(seated)) if successors else None

    def _taken(self) -> set[int]:
        """Seats in use, and those held for players who timed out or whose seat somebody claimed by name."""
        holds = self._config.hold_seats
        held_since = self._state.tick - SEAT_HOLD_SECONDS * self._config.tick_rate
        taken = {member.player for member in self._members if member.player is not None}
        for player, seat in self._state.seats.items():
            if seat.left is None:
                reason = self._departures.get(player)
                held = reason is None or (holds and reason is EndReason.timeout)
            else:
                held = holds and seat.left is EndReason.timeout and seat.left_tick >= held_since
            held = held or (holds and bool(seat.senior_keys))
            if held and player not in self.seats.kicked and (holds or not seat.claimable):
                taken.add(player)
        return taken
