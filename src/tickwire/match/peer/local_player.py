"""What this machine brings to a match, and keeps whatever its role."""

from collections.abc import Callable

from msgspec.structs import replace

from tickwire.desync.fingerprints import FileLines
from tickwire.lobby import JoinAttempt, Keyring, PendingTarget, Target
from tickwire.lobby.chat import ChatLog
from tickwire.lockstep import messages as m
from tickwire.lockstep.proofs import Signer
from tickwire.match.peer.input_sender import InputSender
from tickwire.model.declaration import GameSpec
from tickwire.model.events import Event
from tickwire.replay.recorder import Recorder
from tickwire.transport import Endpoint, KeyPair


class LocalPlayer:
    """`key` is the secret of its seat, and of its seats in other matches too if it `has_identity`.

    The `events` wait to be returned by `update()`."""

    def __init__(
        self,
        spec: GameSpec,
        endpoint: Endpoint,
        key: KeyPair,
        name: str,
        keyring: Keyring,
        recorder: Recorder | None,
        is_own_network: Callable[[str], bool],
        *,
        has_identity: bool = False,
        files: dict[str, FileLines] | None = None,
    ) -> None:
        self.spec = spec
        self.endpoint = endpoint
        self.clock = endpoint.clock
        self.key = key
        self.has_identity = has_identity
        self.signer = Signer(key)
        self.is_own_network = is_own_network
        self.name = name
        self.keyring = keyring
        self.recorder = recorder
        self.input = InputSender(spec)
        self.chat = ChatLog(endpoint.entropy)
        self.files = files or {}
        self.events: list[Event] = []

    def dial(
        self,
        target: Target | PendingTarget,
        password: str | None,
        request: Callable[[], m.Request],
        ticket: str | None = None,
    ) -> JoinAttempt:
        identity = self.spec.identity()
        return JoinAttempt(
            self.endpoint,
            target,
            self.key,
            identity,
            name=self.name,
            password=password,
            ticket=ticket,
            request=lambda: m.encode(
                replace(request(), signing_key=self.signer.public, has_identity=self.has_identity)
            ),
        )
