"""The one guard around decoding bytes that tickwire may not have written."""

from collections.abc import Callable
from typing import Annotated, Any, Generic, TypeVar

import msgspec

from tickwire.base.errors import ProtocolError
from tickwire.base.text import printable

T = TypeVar("T")
Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
Positive = Annotated[int, msgspec.Meta(ge=1, le=2**53)]

# Besides its own error, and depending on its release: bad UTF-8, a map keyed by a map, or endless nesting.
_ERRORS = (msgspec.DecodeError, ValueError, TypeError, OverflowError, RecursionError)
_MAX_PROBLEM_CHARS = 200


class Packed(msgspec.Struct, frozen=True, array_like=True):
    """The base of a match's messages: a MessagePack array of the fields, after any tag."""


class Decoder(Generic[T]):
    """Decodes one type or union from MessagePack or, with `json`, from JSON.

    For anything else it raises `error(problem)`, by default a ProtocolError.
    """

    def __init__(
        self,
        kind: Any,
        error: Callable[[str], Exception] = lambda _: ProtocolError(
            "it sent a malformed or misplaced message"
        ),
        *,
        json: bool = False,
    ) -> None:
        self._decode: Callable[[Any], T] = (msgspec.json if json else msgspec.msgpack).Decoder(kind).decode
        self._error = error

    def __call__(self, data: bytes | memoryview | str) -> T:
        try:
            return self._decode(data)
        except _ERRORS as error:
            raise self._error(printable(str(error), _MAX_PROBLEM_CHARS)) from None

    def or_none(self, data: bytes) -> T | None:
        """For a decoder with the default error, where bad bytes are only passed over."""
        try:
            return self(data)
        except ProtocolError:
            return None
