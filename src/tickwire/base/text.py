"""Makes text from players and files safe to show."""

import unicodedata

# Controls, surrogates, and line and paragraph separators.
_UNSAFE_CATEGORIES = frozenset({"Cc", "Cs", "Zl", "Zp"})
# Embeddings, overrides and isolates, which reorder the text that follows them.
_DIRECTION_CONTROLS = frozenset(map(chr, [*range(0x202A, 0x202F), *range(0x2066, 0x206A)]))


def printable(text: str, max_chars: int | None = None) -> str:
    """`text` as one line with no terminal escapes: each unsafe character is spelled out, as in `\\x1b`."""
    safe = "".join(
        ascii(char)[1:-1]
        if char in _DIRECTION_CONTROLS or unicodedata.category(char) in _UNSAFE_CATEGORIES
        else char
        for char in text[:max_chars]
    )
    return safe[:max_chars]


def quoted_key(key: object) -> str:
    """A dict's key or an id, for a path."""
    try:
        return printable(repr(key), 80)
    except ValueError:  # Python refuses to print a very long int.
        return "a huge number"
