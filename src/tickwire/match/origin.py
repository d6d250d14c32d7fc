"""What a host starts from: nothing, or a save."""

import msgspec

from tickwire.base.errors import Error
from tickwire.lobby import MatchKeys
from tickwire.lockstep.limits import MAX_SEATS
from tickwire.lockstep.log import LogState
from tickwire.match.save import Save
from tickwire.model.declaration import GameSpec
from tickwire.sim.checkpoint import Checkpoint
from tickwire.sim.world import World
from tickwire.transport import Entropy, KeyPair


class Origin:
    """`player` and `key` are the host's own seat. A new match has no `checkpoint` and no `world`."""

    def __init__(
        self,
        spec: GameSpec,
        entropy: Entropy,
        save: Save | None = None,
        name: str = "",
        identity: KeyPair | None = None,
    ) -> None:
        """A `name` takes the place of the one that the host's seat was saved with."""
        self.key = identity or (
            KeyPair(save.seat_secret) if save and save.seat_secret else KeyPair.generate(entropy)
        )
        self.keys = save.keys if save and save.keys else MatchKeys.generate(entropy)
        self.player, self.max_players, self.state = 0, 1, LogState()
        self.locked, self.accepting, self.kicked, self.commands = (
            (save.locked, save.accepting, save.kicked, save.commands) if save else (False, True, (), ())
        )
        self.revoked = save.revoked if save else ()
        self.checkpoint: Checkpoint | None = None
        self.world: World | None = None
        if save:
            checkpoint = Checkpoint.decode(save.checkpoint)
            self.player = _seat_in(save, checkpoint, identity)
            if name and self.player in checkpoint.players:
                checkpoint = msgspec.structs.replace(
                    checkpoint, players=checkpoint.players | {self.player: name}
                )
            self.checkpoint, self.world = checkpoint, World(spec, checkpoint)
            self.max_players, self.state = save.max_players, save.log_state(checkpoint, self.player)
            self.kicked = tuple(player for player in self.kicked if player != self.player)


def _seat_in(save: Save, checkpoint: Checkpoint, identity: KeyPair | None) -> int:
    if identity is None:
        # A spectator has no seat, so it takes the host's.
        return checkpoint.host if save.player is None else save.player
    if (own := save.player_with(identity.public)) is not None:
        return own
    if (new := max([*save.seats, *save.kicked], default=-1) + 1) >= MAX_SEATS:
        raise Error(
            f"this save has used all its {MAX_SEATS} ids. Resume it without identity=, or with one that it knows."
        )
    return new
