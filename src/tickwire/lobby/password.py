"""Two ends find out whether they have the same password, by CPace. One that has not learns only that.

The exchange is bound to the connection's handshake hash, so nobody in the middle can pass it on.
"""

import unicodedata

from cpace import CPace, CPaceError, CPaceRole

SHARE_BYTES = 32
PROOF_BYTES = 64


class PasswordExchange:
    """Each side sends its `share`, then the `proof` that it can make from the other's."""

    def __init__(self, password: str, handshake_hash: bytes, *, dials: bool) -> None:
        # Keyboards differ in whether an accented letter is one code point or two.
        typed = unicodedata.normalize("NFC", password).encode(errors="surrogatepass")
        role = CPaceRole.INITIATOR if dials else CPaceRole.RESPONDER
        self._run = CPace.start(role=role, prs=typed, sid=handshake_hash, ci=b"tickwire")
        self.share = self._run.public_share

    def proof(self, other_share: bytes) -> bytes | None:
        """None for a share that is malformed, or for a second one."""
        try:
            self._run.derive(other_share)
        except CPaceError:
            return None
        return self._run.tag()

    def is_proven_by(self, other_proof: bytes) -> bool:
        """Call it only after `proof` has given one."""
        return self._run.verify(other_proof)
