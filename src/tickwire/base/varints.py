"""Variable-length integers, and a cursor that reads them."""

from tickwire.base.errors import ProtocolError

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


def read_varint(
    data: bytes | bytearray, start: int, end: int, max_bytes: int = MAX_VARINT_BYTES
) -> tuple[int, int]:
    """The number and where the next byte is, which is past `end` if the number is unfinished."""
    number = 0
    for at in range(start, start + max_bytes):
        if at >= end:
            return 0, end + 1
        number |= (data[at] & 0x7F) << 7 * (at - start)
        if data[at] < 0x80:
            return number, at + 1
    raise ProtocolError("a number does not end")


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
        number, self._at = read_varint(self._data, self._at, len(self._data))
        if self._at > len(self._data):
            raise ProtocolError("a number is cut short")
        return number

    def signed(self) -> int:
        return unzigzag(self.varint())
