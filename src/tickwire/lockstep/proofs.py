"""What makes a change of host believable to a peer that trusts no other guest.

Handovers and votes are signed. Ticks are too many to sign, so the host gives each player a short tag of the log's
digest, under a key that every player but that one holds. A player can then prove its log and cannot forge another.

A `term` is 16 bytes that name one host's time in office. The first is random, and the next is the start of the SHA-256
of the term and the new host's id in 4 bytes. Each peer signs with Ed25519, under a key whose seed is the HMAC-SHA-256
of `tickwire signing` under its seat's secret. What it signs is an array:

- `term, "handover", index, successor, awaited`: The host for step 0, and each step's successor for the next.
- `term, "vote", candidate, ballot`: A voter.
- `term, "log", end, digest`: The holder of a log.

The log's `digest` is a 16-byte BLAKE2b of the array `digest, tick + 1, [commands, notices]`. It takes in each tick
that is not empty, and the 32nd of a run of empty ones. A player's Seal of such a tick has a `tag`: the 4-byte BLAKE2s
of the new digest under that player's tag key, with the lowest bit set. Every other player is sent that key, and its
owner is not.

Peers dial each other under their seats' keys, and only a host answers under the invite's. One that has lost its host
follows a Welcome only if its `successions` lead from the peer's own term to the Welcome's, each by a handover or by a
majority of signed votes. It runs the ticks that the successor hands on only once they give the digest in the `proof`.
A new host dials the spectators, who then dial it as players do.
"""

import hashlib
import hmac
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from tickwire.lockstep import messages as m
from tickwire.lockstep.limits import MAX_HANDOVER_STEPS
from tickwire.transport import MAX_CLOSE_PAYLOAD_BYTES, KeyPair

TERM_BYTES = 16

Players = Mapping[int, m.PlayerEntry]


@dataclass(frozen=True)
class Term:
    """One host's time in office. All that is signed names its `id`, so nothing counts in another."""

    epoch: int
    id: bytes
    tag_secret: bytes
    successions: tuple[m.Succession, ...] = ()

    def tag_key(self, player: int) -> bytes:
        return hmac.digest(self.tag_secret, player.to_bytes(4), "sha256")[:16]


def term_after(succession: m.Succession) -> bytes:
    return hashlib.sha256(succession.term + succession.host.to_bytes(4)).digest()[:TERM_BYTES]


def tag_of(digest: bytes, tag_key: bytes) -> int:
    """31 bits are enough, since a forger cannot test a tag and gets one try in each election. Never zero."""
    return int.from_bytes(hashlib.blake2s(digest, key=tag_key, digest_size=4).digest()) | 1


class Signer:
    """Signs under a key that follows from the seat's secret. The host tells every peer its `public` half."""

    def __init__(self, seat: KeyPair) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(
            hmac.digest(seat.secret, b"tickwire signing", "sha256")
        )
        self.public = self._key.public_key().public_bytes_raw()

    def handover(
        self, term: bytes, earlier: m.Handover | None, successor: int, awaited: tuple[int, ...]
    ) -> bytes:
        """The payload of a close. It is empty, so that the others elect someone, once the chain is too long."""
        steps = earlier.steps if earlier else ()
        step = m.HandoverStep(
            successor, awaited, self._sign(term, "handover", len(steps), successor, awaited)
        )
        payload = m.encode(m.Handover((*steps, step)))
        return payload if len(steps) < MAX_HANDOVER_STEPS and len(payload) <= MAX_CLOSE_PAYLOAD_BYTES else b""

    def vote(self, term: bytes, vote: tuple[int, int]) -> bytes:
        return self._sign(term, "vote", *vote)

    def log(self, term: bytes, holder: int, end: int, digest: bytes, tag: int) -> m.LogProof:
        return m.LogProof(holder, end, digest, tag, self._sign(term, "log", end, digest))

    def _sign(self, *statement: object) -> bytes:
        return self._key.sign(msgspec.msgpack.encode(statement))


@dataclass(frozen=True)
class Verifier:
    """Checks what was signed in the `term` of `host`, by the keys of `players`."""

    term: bytes
    host: int
    players: Players

    def handover(self, handover: m.Handover) -> bool:
        signers = [self.host, *(step.successor for step in handover.steps)]
        return all(
            self._is_signed(signers[index], step.signature, "handover", index, step.successor, step.awaited)
            for index, step in enumerate(handover.steps)
        )

    def vote(self, voter: int, vote: tuple[int, int], signature: bytes) -> bool:
        return self._is_signed(voter, signature, "vote", *vote)

    def log(self, proof: m.LogProof, tag_keys: Collection[bytes]) -> bool:
        """Without `tag_keys`, as for a spectator or for the holder itself, the signature must do."""
        tagged = not tag_keys or any(proof.tag == tag_of(proof.digest, key) for key in tag_keys)
        return tagged and self._is_signed(proof.holder, proof.signature, "log", proof.end, proof.digest)

    def succession(self, succession: m.Succession, electorate: set[int]) -> bool:
        """A successor that the handover names and that did not take over has no vote."""
        handover = succession.handover
        if succession.term != self.term or (handover and not self.handover(handover)):
            return False
        if handover and handover.successor == succession.host:
            return True
        gone = {self.host, *(step.successor for step in (handover.steps if handover else ()))}
        vote = succession.host, succession.ballot
        votes = sum(
            self.vote(voter, vote, signed) for voter, signed in succession.votes.items() if voter != self.host
        )
        return votes >= quorum(electorate - gone)

    def _is_signed(self, player: int, signature: bytes, *statement: object) -> bool:
        entry = self.players.get(player)
        return entry is not None and _verify(
            entry.signing_key, signature, msgspec.msgpack.encode((self.term, *statement))
        )


def quorum(electorate: Collection[int]) -> int:
    return max(2, len(electorate) // 2 + 1)


@lru_cache(maxsize=1024)  # An election looks at the same few signatures in every update.
def _verify(public: bytes, signature: bytes, statement: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(public).verify(signature, statement)
    except (InvalidSignature, ValueError):
        return False
    return True
