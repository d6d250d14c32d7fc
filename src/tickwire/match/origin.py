"""What a host starts from: nothing, or a save."""

import msgspec

from tickwire.lobby import MatchKeys
from tickwire.lockstep.log import LogState
from tickwire.match.save import Save
from tickwire.model.declaration import GameSpec
from tickwire.sim.checkpoint import Checkpoint
from tickwire.sim.world import World
from tickwire.transport import Entropy, KeyPair


class Origin:
    """`player` and `key` are the host's own seat. A new match has no `checkpoint` and no `world`."""

    def __init__(self, spec: GameSpec, entropy: Entropy, save: Save | None = None, name: str = "") -> None:
        """A `name` takes the place of the one that the host's seat was saved with."""
        self.key = KeyPair(save.seat_secret) if save and save.seat_secret else KeyPair.generate(entropy)
        self.keys = save.keys if save and save.keys else MatchKeys.generate(entropy)
        self.player, self.max_players, self.state = 0, 1, LogState()
        self.locked, self.accepting, self.kicked = (
            (save.locked, save.accepting, save.kicked) if save else (False, True, ())
        )
        self.checkpoint: Checkpoint | None = None
        self.world: World | None = None
        if save:
            checkpoint = Checkpoint.decode(save.checkpoint)
            # A spectator has no seat, so it takes the host's.
            self.player = checkpoint.host if save.player is None else save.player
            if name and self.player in checkpoint.players:
                checkpoint = msgspec.structs.replace(
                    checkpoint, players=checkpoint.players | {self.player: name}
                )
            self.checkpoint, self.world = checkpoint, World(spec, checkpoint)
            self.max_players, self.state = save.max_players, save.log_state(checkpoint, self.player)
            self.kicked = tuple(player for player in self.kicked if player != self.player)
