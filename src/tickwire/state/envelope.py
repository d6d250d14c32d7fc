"""The outside of a capture.

    "TWS", version (1 byte), size of the names (4), names, tokens, check (4)

Numbers are little-endian. `names` and `tokens` are MessagePack arrays. The check is the low half of the xxh3
of all that precedes it. In format 2 the last name holds the definitions of the capture's classes.

The checksum is the 64-bit xxh3 of format 1, so it leaves that name out. The name is `["d", text]`. The text is JSON,
`[classes, functions, keys of renamed= or null]`, and gives each class as `[module, name, kind, mutable, attributes of
a new instance, other attributes, tuple fields or flag members, those members' bits]`. Saves and replays hold format 1,
and that text beside it.

The tokens describe columns, depth first, starting with a column that holds the root. A column of scalars is one array.
A column of one class is the index of its name, then for a mutable class an array that marks each object as new (0) or
gives the number of its first reference, then the columns of its parts: one for each attribute, or one for the contents
of all the containers end to end. So `[1, "a"]` has the names `[["c", "builtins", "list"]]` and the tokens `[0, [0],
[2], [1, "a"]]`.

Working by columns keeps the loops in C, so many objects of one class are cheap. A long chain is the slow case, since
each link is a column of its own. The garbage collector is paused during a capture or a restore.
"""

import struct
from typing import Annotated, Any

import msgspec
from xxhash import xxh3_64_intdigest

from tickwire.base.decoding import Decoder
from tickwire.base.errors import ArgumentError, FormatError
from tickwire.state.limits import MAX_NAMES, MAX_STATE_BYTES, MAX_VALUES

MAGIC = b"TWS"
VERSION, DEFINED_VERSION = 1, 2

# A column starts with a list, which is its scalars; with the index of its class's name; or with one of these.
MIXED = -1  # a group number for each value, then a column for each group
SINGLY = -2  # a column for each value
NAMED = -3  # the index of a name for each value: classes, functions and assets
ESCAPED = -4  # scalars, some of which MessagePack cannot hold: a mark for each, then the scalars
AS_IS, HEX_INT, HEX_TEXT = range(3)

SCALARS = frozenset({type(None), bool, int, float, str})

# A name is its sort, then what identifies it.
Name = tuple[str, ...]
CLASS, FUNCTION, ASSET, FIELDS, DEFINITIONS = "c", "f", "a", ".", "d"

_DAMAGED = "the capture is damaged"
_BYTES = (bytes, bytearray, memoryview)
_HEAD = struct.Struct("<3sBI")
_CHECK = struct.Struct("<I")
_AT_MOST_VALUES = msgspec.Meta(max_length=MAX_VALUES)
_AT_MOST_NAMES = msgspec.Meta(max_length=MAX_NAMES)
_Scalars = Annotated[list[bool | int | float | str | None], _AT_MOST_VALUES]
_Name = Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=MAX_NAMES)]
_Tokens = Annotated[list[int | bytes | _Scalars], _AT_MOST_VALUES]
_read_names = Decoder[list[Name]](Annotated[list[_Name], _AT_MOST_NAMES], lambda _: FormatError(_DAMAGED))
_read_tokens = Decoder[list[Any]](_Tokens, lambda _: FormatError(_DAMAGED))

encode = msgspec.msgpack.Encoder().encode


def digest(data: bytes) -> int:
    """The 64-bit xxh3 of a capture."""
    return xxh3_64_intdigest(data)


def pack(names: list[Name], tokens: list[Any]) -> bytes:
    table = encode(names)
    version = DEFINED_VERSION if names and names[-1][0] == DEFINITIONS else VERSION
    body = b"".join((_HEAD.pack(MAGIC, version, len(table)), table, encode(tokens)))
    return body + _CHECK.pack(xxh3_64_intdigest(body) & 0xFFFFFFFF)


def open_names(data: bytes) -> list[Name]:
    """Checks the envelope, and decodes the names alone."""
    if not isinstance(data, _BYTES):
        raise ArgumentError(f"a capture is the bytes that tw.capture returned, not {type(data).__name__}")
    if len(data) > MAX_STATE_BYTES:
        raise FormatError(f"the capture is too large: {len(data):,} bytes, over {MAX_STATE_BYTES:,}")
    if not MAGIC.startswith(data[: len(MAGIC)]):
        raise FormatError("this is not a tickwire capture")
    if len(data) < _HEAD.size + _CHECK.size:
        raise FormatError("the capture is cut short")
    _, version, table_size = _HEAD.unpack_from(data)
    if version > DEFINED_VERSION:
        raise FormatError(f"the capture has format {version}, newer than this tickwire reads: upgrade it")
    body = memoryview(data)[: -_CHECK.size]
    if version < 1 or (xxh3_64_intdigest(body) & 0xFFFFFFFF,) != _CHECK.unpack_from(data, len(body)):
        raise FormatError("the capture is damaged or cut short")
    return _read_names(body[_HEAD.size : _HEAD.size + table_size])


def open_tokens(data: bytes) -> list[Any]:
    """The tokens of a capture that `open_names` accepted."""
    table_size = _HEAD.unpack_from(data)[2]
    return _read_tokens(memoryview(data)[_HEAD.size + table_size : -_CHECK.size])
