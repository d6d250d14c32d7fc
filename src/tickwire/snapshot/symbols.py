"""The alphabets of the entropy coder, and how a 64-bit number becomes one symbol and some raw bits.

A context is an integer that picks a distribution. Its low two bits name its alphabet.
"""

import numpy as np
from numpy.typing import NDArray

from tickwire.snapshot.arrays import Cells

STATUS, MASK, NUMBER, BYTE = range(4)
ALPHABETS = 4

# A row that is REPLACED has another tag, and starts again from zeros.
GONE, SAME, CHANGED, REPLACED = range(4)

# A number is its distance from one of several guesses. Distances under 16 have a class each, and above that
# every doubling has two, with the rest of the distance in raw bits.
GUESSES = 3
_STARTS = np.array([*range(16), *(m << shift for shift in range(3, 62) for m in (2, 3)), 1 << 63], np.uint64)
_RAW_BITS = np.array([*[0] * 16, *(shift for shift in range(3, 62) for _ in (2, 3)), 0], np.int64)
_CLASSES = len(_STARTS)
RAW_BITS_OF_SYMBOL = np.tile(np.repeat(_RAW_BITS, 2), GUESSES)
_GUESS_OF_SYMBOL = np.arange(GUESSES).repeat(2 * _CLASSES)
_START_OF_SYMBOL = np.tile(np.repeat(_STARTS.view(np.int64), 2), GUESSES)
_SIGN_OF_SYMBOL = np.tile([1, -1], GUESSES * _CLASSES)
# Nearly every distance is short, and looking its class up is far quicker than searching for it.
_SHORT = 1 << 12
_CLASS_OF_SHORT = _STARTS.searchsorted(np.arange(_SHORT, dtype=np.uint64), "right") - 1

# What a context is believed to hold before anything is learnt: whole weights, the same on every machine.
PRIORS: tuple[Cells, ...] = (
    np.array([8, 44, 20, 1], np.int64),
    np.array([24, *[2] * 14, 8], np.int64),
    np.tile(np.repeat([4096 // (n + 4) for n in range(_CLASSES)], 2), GUESSES).astype(np.int64),
    np.ones(256, np.int64),
)


def magnitudes(distances: Cells) -> NDArray[np.uint64]:
    return np.abs(distances).view(np.uint64)


def to_symbols(guesses: Cells | int, distances: Cells) -> tuple[Cells, Cells]:
    """The symbols, and the raw bits that go with them."""
    sizes = magnitudes(distances)
    classes = _CLASS_OF_SHORT.take(sizes.view(np.int64), mode="clip")
    if len(long := (sizes >= _SHORT).nonzero()[0]):
        classes[long] = _STARTS.searchsorted(sizes[long], "right") - 1
    return (guesses * _CLASSES + classes) * 2 + (distances < 0), (sizes - _STARTS.take(classes)).view(
        np.int64
    )


def from_symbols(symbols: Cells, raw: Cells) -> tuple[Cells, Cells]:
    """The guesses and the distances from them."""
    return _GUESS_OF_SYMBOL.take(symbols), (_START_OF_SYMBOL.take(symbols) + raw) * _SIGN_OF_SYMBOL.take(
        symbols
    )
