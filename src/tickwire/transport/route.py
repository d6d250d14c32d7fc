"""Where a connection's packets go, as its peer's address changes.

The source of the newest authentic packet becomes the peer's address. Until it echoes a CHALLENGE it is sent about
three times the bytes that came from it.
"""

from tickwire.transport.datagrams import Address
from tickwire.transport.keys import Entropy

CHALLENGE_BYTES = 8
# An address may be forged. Until it answers a challenge it is sent only this multiple of what came from it.
MAX_AMPLIFICATION = 3


class Route:
    def __init__(self, address: Address, entropy: Entropy) -> None:
        self.address = self._proven = address
        self.challenge = b""  # Empty while the address is proven.
        self.allowance_bytes = 0
        self._entropy = entropy

    def heard(self, source: Address, size: int, *, newest: bool) -> None:
        """Takes an authentic packet. Only the newest may move the address, so a straggler cannot undo a move."""
        if newest and source != self.address:
            self.address = source
            self.challenge = b"" if source == self._proven else self._entropy(CHALLENGE_BYTES)
            # A debt stays, or a peer could cancel it by moving with every packet.
            self.allowance_bytes = min(self.allowance_bytes, 0)
        if source == self.address:
            self.allowance_bytes += MAX_AMPLIFICATION * size

    def answered(self, response: bytes) -> None:
        if response == self.challenge:
            self.challenge = b""
            self._proven = self.address
            self.allowance_bytes = 0
