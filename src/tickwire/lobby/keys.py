"""The secrets of a match, and the proof that a joiner holds its invite."""

import hashlib
import hmac
from dataclasses import dataclass, field
from typing import Annotated

import msgspec

from tickwire.base.decoding import Count
from tickwire.lobby.reservations import Reservations
from tickwire.lobby.tickets import Admit
from tickwire.transport import Entropy, KeyPair
from tickwire.transport.keys import KEY_BYTES

# After more kicks than this, a seat no longer works together with an invite from before all of them.
MAX_RETIRED_KEYS = 16

Key = Annotated[bytes, msgspec.Meta(min_length=KEY_BYTES, max_length=KEY_BYTES)]
Token = Annotated[bytes, msgspec.Meta(min_length=16, max_length=16)]


class MatchKeys(msgspec.Struct, frozen=True):
    """What an invite is made from. They pass to every player, and into saves, and say nothing of the password.

    A kick replaces them. `kicks` is how many players had been kicked by then. The `retired` host secrets, newest
    first, still answer an old invite: its holder gets in with a seat, or is told to ask for the new one.
    """

    host_secret: Key
    token: Token
    retired: Annotated[tuple[Key, ...], msgspec.Meta(max_length=MAX_RETIRED_KEYS)] = ()
    kicks: Count = 0
    # Filled in by the first kick. Until then it follows from the host's secret.
    first_id: Annotated[bytes, msgspec.Meta(max_length=16)] = b""

    @classmethod
    def generate(cls, entropy: Entropy) -> "MatchKeys":
        return cls(entropy(KEY_BYTES), entropy(16))

    def replaced(self, entropy: Entropy, kicks: int) -> "MatchKeys":
        retired = (self.host_secret, *self.retired)[:MAX_RETIRED_KEYS]
        return msgspec.structs.replace(
            self.generate(entropy), retired=retired, kicks=kicks, first_id=self.match_id
        )

    @property
    def match_id(self) -> bytes:
        """No secret. It outlives kicks, hosts and saves, and names the match's room on a relay."""
        return self.first_id or hashlib.sha256(b"tickwire match" + self.host_secret).digest()[:16]

    @property
    def host_key(self) -> KeyPair:
        return KeyPair(self.host_secret)

    def __repr__(self) -> str:
        return "MatchKeys(...)"


@dataclass
class Keyring:
    """The one holder of a match's secrets on this machine, and of the rule for those who have none.

    A spectator has no `keys`. Only the first host, and players who proved it, have the `password`. Nobody joins a
    `locked` match by its address alone, and anybody joins a `public` one. A `screened` one takes newcomers only
    by the word of `admit`, which the first host alone has. One who holds one of the `reservations` needs no invite.
    """

    keys: MatchKeys | None = None
    password: str | None = field(default=None, repr=False)
    locked: bool = False
    public: bool = False
    screened: bool = False
    admit: Admit | None = None
    reservations: Reservations = field(default_factory=Reservations)


def prove(token: bytes, handshake_hash: bytes) -> bytes:
    """Good for one connection only, so it cannot be replayed or passed on."""
    return hmac.digest(token, handshake_hash, "sha256")
