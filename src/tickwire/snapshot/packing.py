"""Variable-length integers, for headers and models."""

from tickwire.errors import ProtocolError

# Seven bits a byte hold any 64-bit number in ten.
MAX_VARINT_BYTES = 10


def varints(*numbers: int) -> bytes:
    packed = bytearray()
    for number in numbers:
        while number > 0x7F:
            packed.append(number & 0x7F | 0x80)
            number >>= 7
        packed.append(number)
    return bytes(packed)


def zigzag(number: int) -> int:
    """0, -1, 1, -2 and so on as 0, 1, 2, 3."""
    return number << 1 if number >= 0 else ~number << 1 | 1


def unzigzag(number: int) -> int:
    return ~(number >> 1) if number & 1 else number >> 1


class Cursor:
    """Reads a message from the front. Raises ProtocolError if it ends too soon."""

    def __init__(self, data: bytes, start: int = 0) -> None:
        self._data = data
        self._at = start

    @property
    def more(self) -> bool:
        return self._at < len(self._data)

    def take(self, count: int) -> bytes:
        start, self._at = self._at, self._at + count
        if self._at > len(self._data):
            raise ProtocolError("the message is cut short")
        return self._data[start : self._at]

    def rest(self) -> bytes:
        return self.take(len(self._data) - self._at)

    def varint(self) -> int:
        if self._at < len(self._data) and (number := self._data[self._at]) < 0x80:
            self._at += 1
            return number
        number = 0
        for place, byte in enumerate(self._data[self._at : self._at + MAX_VARINT_BYTES]):
            number |= (byte & 0x7F) << 7 * place
            if byte < 0x80:
                self._at += place + 1
                return number
        raise ProtocolError("a number is cut short or too long")

    def signed(self) -> int:
        return unzigzag(self.varint())
