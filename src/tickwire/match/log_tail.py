"""Checks the last ticks that a voter hands to a new host. No router validates them on the way."""

from collections import Counter

from tickwire.base.errors import ProtocolError
from tickwire.lobby.messages import MAX_NAME_BYTES
from tickwire.lockstep import messages as m
from tickwire.lockstep.follower import Follower
from tickwire.lockstep.limits import MAX_COMMANDS_PER_TICK
from tickwire.lockstep.log import Agreed, Joined, Left, LogState, Notice, SealedTick
from tickwire.match.rounds import ticks_per_round
from tickwire.match.tick_input import validate
from tickwire.model.declaration import GameSpec
from tickwire.transport import MAX_MESSAGE_BYTES
from tickwire.transport.keys import KEY_BYTES


def could_be_sealed(spec: GameSpec, follower: Follower, ticks: list[SealedTick]) -> bool:
    """Whether a correct router could have sealed `ticks` after the follower's log. Not whether one did."""
    config, state = follower.config, follower.log.state.copy()
    if len(ticks) > config.kept_seconds * config.tick_rate:
        return False
    for sealed in ticks:
        if not (
            _has_sound_commands(spec, sealed, state)
            and all(_is_sound_notice(notice, state, config) for notice in sealed.notices)
            # The other half of the seal is ample for its counts.
            and len(m.encode(m.Seal(notices=sealed.notices))) <= MAX_MESSAGE_BYTES // 2
        ):
            return False
        state.apply(sealed)
    return True


def _has_sound_commands(spec: GameSpec, sealed: SealedTick, state: LogState) -> bool:
    leaving = {notice.player for notice in sealed.notices if isinstance(notice, Left)}
    for player, count in Counter(player for player, _ in sealed.commands).items():
        if not state.is_present(player) or player in leaving or count > MAX_COMMANDS_PER_TICK:
            return False
    try:
        for _, payload in sealed.commands:
            validate(spec, payload)
    except ProtocolError:
        return False
    return True


def _is_sound_notice(notice: Notice, state: LogState, config: m.MatchConfig) -> bool:
    match notice:
        case Joined(_, name, key):
            return len(name.encode()) <= MAX_NAME_BYTES and len(key) == KEY_BYTES
        case Agreed(round_number):
            # A game that ends may close the next round early.
            return (round_number - 1) * ticks_per_round(config.tick_rate) <= state.tick
    return True
