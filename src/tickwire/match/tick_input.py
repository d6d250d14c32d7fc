"""From the log's sealed ticks to the input of a world's ticks, and to the events that a player sees."""

from tickwire.base.errors import CommandError, ProtocolError
from tickwire.lobby import clean_name
from tickwire.lockstep import log
from tickwire.model import events
from tickwire.model.declaration import GameSpec
from tickwire.model.tick import Emission
from tickwire.sim.checkpoint import TickInput
from tickwire.sim.world import World


def tick_input_for(sealed: log.SealedTick, world: World) -> TickInput:
    if not sealed.notices:
        return TickInput(sealed.commands)
    joined, left, host, reload, absent, back = {}, [], None, False, [], []
    for notice in sealed.notices:
        match notice:
            # A player who returns before its leave was sealed never left, as far as the game can tell.
            case log.Joined(player, name) if world.tick == 0 or world.players.get(player) != clean_name(name):
                joined[player] = clean_name(name)
            case log.Left(player) if player in world.players:
                left.append(player)
            case log.NewHost(player):
                host = player
            case log.Reload():
                reload = True
            case log.Absent(player) if player in world.players and player not in world.absent:
                absent.append(player)
            case log.Back(player) if player in world.absent:
                back.append(player)
    return TickInput(
        sealed.commands, tuple(sorted(joined.items())), tuple(left), host, reload, tuple(absent), tuple(back)
    )


def validate(spec: GameSpec, payload: bytes) -> None:
    """Keeps out of the log what `step` could not decode."""
    try:
        spec.decode(payload)
    except CommandError as error:
        raise ProtocolError(f"it sent an invalid command ({error})") from None


def step(world: World, tick_input: TickInput) -> list[Emission]:
    try:
        return world.step(tick_input)
    except CommandError as error:
        raise ProtocolError(f"it sealed an invalid command ({error})") from None


def events_before(sealed: log.SealedTick, tick_input: TickInput, world: World) -> list[events.Event]:
    found: list[events.Event] = []
    for notice in sealed.notices:
        match notice:
            case log.Unpause(player):
                found.insert(0, events.Unpaused(player))
            case log.Left(player, reason) if player in tick_input.left:
                found.append(events.PlayerLeft(player, reason))
    found += [events.PlayerJoined(player, name) for player, name in world.arrivals(tick_input).items()]
    return [*found, *map(events.PlayerAbsent, tick_input.absent), *map(events.PlayerBack, tick_input.back)]


def events_between(old: log.LogState | None, new: log.LogState) -> list[events.Event]:
    """What a player is to be told who loads the match at `new`, having played up to `old` or not at all."""
    found: list[events.Event] = []
    if old:
        for player, seat in sorted(new.seats.items()):
            if seat.left is not None and old.is_present(player):
                found.append(events.PlayerLeft(player, seat.left))
            elif seat.left is None and not old.is_present(player):
                found.append(events.PlayerJoined(player, clean_name(seat.name)))
    was_absent, paused_by = (old.absent.keys(), old.paused_by) if old else (set[int](), None)
    found += map(events.PlayerAbsent, sorted(new.absent.keys() - was_absent))
    found += map(events.PlayerBack, sorted((was_absent - new.absent.keys()) & new.present().keys()))
    if paused_by is None and new.paused_by is not None:
        found.append(events.Paused(new.paused_by))
    elif paused_by is not None and new.paused_by is None:
        found.append(events.Unpaused(paused_by))
    return found
