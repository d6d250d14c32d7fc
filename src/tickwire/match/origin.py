"""What a host starts from: nothing, or a save."""

import msgspec

from tickwire.lobby import MatchKeys
from tickwire.lobby.keys import stretch
from tickwire.lockstep.log import LogState
from tickwire.match.save import Save
from tickwire.model.declaration import GameSpec
from tickwire.sim.checkpoint import Checkpoint
from tickwire.sim.world import World
from tickwire.transport import Entropy, KeyPair


class Origin:
    """`player` and `key` are the host's own seat. A new match has no `checkpoint` and no `world`."""

    def __init__(self, spec: GameSpec, entropy: Entropy, password: str | None, save: Save | None) -> None:
        self.key = KeyPair.generate(entropy)
        self.player, self.max_players, self.state = 0, 1, LogState()
        self.checkpoint: Checkpoint | None = None
        self.world: World | None = None
        if save:
            self.checkpoint = Checkpoint.decode(save.checkpoint)
            self.world = World(spec, self.checkpoint)
            # A spectator has no seat, so it takes the host's.
            self.player = self.checkpoint.host if save.player is None else save.player
            self.key = KeyPair(save.seat_secret) if save.seat_secret else self.key
            self.max_players, self.state = save.max_players, save.state(self.checkpoint, self.player)
        self.keys = save.keys if save and save.keys else MatchKeys.generate(entropy, password)
        if save and save.keys and password is not None:
            password_key = stretch(password, KeyPair(self.keys.host_secret).public) if password else None
            self.keys = msgspec.structs.replace(self.keys, password_key=password_key)
