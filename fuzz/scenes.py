"""Short matches between a host and a guest, in memory. Either side can be played alone against a script."""

import random
from dataclasses import dataclass
from functools import cache

import tickwire as tw
from fuzz.game import SPEC, Finish, Hit, Keys, Order
from tickwire.lobby import Keyring
from tickwire.lockstep import messages
from tickwire.lockstep.link import LocalLink
from tickwire.lockstep.membership import Joiner
from tickwire.lockstep.mesh import MeshLink
from tickwire.match.match import Match
from tickwire.match.origin import Origin
from tickwire.match.peer.local_player import LocalPlayer
from tickwire.match.settings import GameConfig
from tickwire.match.states import Hosting, Joining
from tickwire.net.addresses import is_internal
from tickwire.replay.recorder import Recorder
from tickwire.transport import Endpoint, KeyPair

FRAMES = 64
FRAME_SECONDS = 0.05
TICK_RATE = 20
KEYS = {"host": KeyPair(b"h" * 32), "guest": KeyPair(b"g" * 32)}


@dataclass(frozen=True)
class Scene:
    """`desynced` is the side whose game is changed between two ticks, so that it must be repaired."""

    desynced: str
    window: int = 0
    joins_on_frame: int = 0
    spectates: bool = False


SCENES = [
    Scene("guest"),
    Scene("host"),
    Scene("guest", window=4, joins_on_frame=2),
    Scene("guest", joins_on_frame=2, spectates=True),
]


class ScriptedLink(LocalLink):
    """A link whose far end is in the caller's hands."""

    remote_key = KEYS["host"].public


class Side:
    """`far` is the other side's end of the link: it gives what this side sent, and takes what it is to receive."""

    def __init__(self, name, scene):
        self.name, self.scene = name, scene
        self.recorder = Recorder(SPEC)
        entropy = random.Random(0).randbytes
        self._endpoint = Endpoint(entropy, 0.0)
        self._link = ScriptedLink()
        self.far = self._link.other
        origin = Origin(SPEC, entropy)
        keyring = Keyring(origin.keys if name == "host" else None)
        me = LocalPlayer(SPEC, self._endpoint, KEYS[name], name, keyring, self.recorder, is_internal)
        if name == "host":
            game_config = messages.encode(GameConfig(1, SPEC.encode_options(None), 1, True, 5))
            config = messages.MatchConfig(TICK_RATE, 1, scene.window, 1.0, 1.0, 2, 1, game_config)
            self._first = Hosting.begin(me, config, origin, 1 if scene.joins_on_frame else 2)
        else:
            self._first = Joining(MeshLink(self._link, None))
        self.match = Match(me, self._first)

    def update(self, frame, received):
        """Returns what this side sends."""
        match, now = self.match, frame * FRAME_SECONDS
        for message in received:
            self.far.send(message)
        if not match.ended:
            self._endpoint.advance(now)
            if self.name == "host" and frame == self.scene.joins_on_frame:
                request = messages.Request(spectate=self.scene.spectates)
                joiner = Joiner(self._link, KEYS["guest"].public, "guest", True, request)
                self._first.host.admit(joiner)
            self._act(frame)
            match.update()
        return self.far.receive()

    def events(self, kind):
        return [event for event in self.match.events if isinstance(event, kind)]

    def _act(self, frame):
        match = self.match
        if frame == 8 and self.name == self.scene.desynced and match.shown_world:
            match.shown_world.game.hp = 1
        match.set_input(Keys(right=frame > 5))
        if command := {6: Hit(), 7: Order(), FRAMES - 8: Finish()}.get(frame):
            match.send(command)
        if self.name == "guest" and frame in (FRAMES - 12, FRAMES - 10):
            match.request_pause(frame == FRAMES - 12)


@dataclass(frozen=True)
class Recording:
    """A scene as it really went. `received` has, for each side, its messages of each frame."""

    received: dict
    replay: bytes
    reports: list


@cache
def record(scene):
    host, guest = Side("host", scene), Side("guest", scene)
    received, from_guest = {"host": [], "guest": []}, []
    for frame in range(FRAMES):
        received["host"].append(from_guest)
        received["guest"].append(host.update(frame, from_guest))
        from_guest = guest.update(frame, received["guest"][-1])
    guest.match.end(tw.EndReason.closed, "")
    return Recording(received, guest.recorder.take(), [desync.report for desync in guest.events(tw.Desync)])
