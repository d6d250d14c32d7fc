"""Symbol statistics that a server learns from its own frames and publishes as numbered models.

A model is a table of whole-number counts for each context that was worth one. It travels as the tables that
differ from the last model the client was sent.
"""

from functools import cached_property, lru_cache

import numpy as np

from tickwire.base.errors import ProtocolError
from tickwire.base.varints import Cursor, varints
from tickwire.snapshot.arithmetic import SLOT_BITS, Slots, slots_for
from tickwire.snapshot.columns import Cells
from tickwire.snapshot.symbols import ALPHABETS, PRIORS

# Some ten times what a busy shooter with 51 fields an entity learns. Past it, contexts keep what they have.
MAX_MODEL_BYTES = 256 << 10
# A table's share of that limit, beyond its own bytes: it bounds the number of tables too.
_TABLE_OVERHEAD_BYTES = 8
# Counts are halved on reaching this, so that old play fades.
MAX_COUNT = 1 << 15
# Symbols that wait to be counted. More would make the counting a visible pause.
MAX_WAITING_SYMBOLS = 1 << 15
# The model is revised after 4, 8, 16 and more frames, and then at this interval.
MAX_FRAMES_BETWEEN_MODELS = 128

# A count travels as a byte that indexes this scale.
_LEVELS = np.array([1, *(m << shift for shift in range(16) for m in (2, 3))], np.int64)
_SYMBOL_BITS = 10
_SLOTS_MASK = (1 << SLOT_BITS) - 1
# A model mostly has the tables of the one before it. Each of these takes up to 6 kB.
_REMEMBERED_TABLES = 4096


class Codebook:
    """All the slots of a model in one array, so that the encoder finds those of many symbols at once."""

    def __init__(self, tables: dict[int, bytes]) -> None:
        parts = [_packed_slots(alphabet, b"") for alphabet in range(ALPHABETS)]
        parts += [_packed_slots(context % ALPHABETS, table) for context, table in tables.items()]
        firsts = np.cumsum([0, *map(len, parts[:-1])], dtype=np.int64)
        self._slots = np.concatenate(parts)
        self._first_of_prior = firsts[:ALPHABETS]
        # Zero for a context with no table, and for all beyond the last.
        self._first_of_table = np.zeros(max(tables, default=0) + 2, np.int64)
        self._first_of_table[list(tables)] = firsts[ALPHABETS:]

    def look_up(self, contexts: Cells, symbols: Cells) -> tuple[Cells, Cells]:
        """The start and the length of each symbol."""
        own = self._first_of_table.take(contexts, mode="clip")
        slots = self._slots.take(
            np.maximum(own, self._first_of_prior.take(contexts & (ALPHABETS - 1))) + symbols
        )
        return slots & _SLOTS_MASK, slots >> SLOT_BITS


class Model(dict[int, Slots]):
    """Maps a context to the decoder's slots, which are built on first use. Number 0 has learnt nothing."""

    def __init__(self, number: int = 0, tables: dict[int, bytes] | None = None) -> None:
        self.number = number
        self.tables = tables or {}

    def __missing__(self, context: int) -> Slots:
        table = self.tables.get(context, b"")
        if not table and context >= ALPHABETS:
            return self.setdefault(context, self[context % ALPHABETS])
        starts, lengths = slots_for(_weights(context, table))
        return self.setdefault(context, ([*starts.tolist(), 1 << SLOT_BITS], lengths.tolist()))

    @cached_property
    def codebook(self) -> Codebook:
        return Codebook(self.tables)

    def successor(self, number: int, tables: dict[int, bytes]) -> "Model":
        model = Model(number, self.tables | tables)
        model.update((context, built) for context, built in self.items() if context not in tables)
        return model

    def changes_since(self, older: "Model") -> bytes:
        parts, previous = [varints(self.number)], 0
        for context, table in sorted(self.tables.items() - older.tables.items()):
            parts += varints(context - previous, len(table)), table
            previous = context
        return b"".join(parts)

    def changed_by(self, changes: bytes) -> "Model":
        """Raises ProtocolError for what `changes_since` cannot have written."""
        if len(changes) > MAX_MODEL_BYTES:
            raise ProtocolError("the model is too large")
        cursor, context, tables = Cursor(changes), 0, {}
        number = cursor.varint()
        while cursor.more:
            context += cursor.varint()
            tables[context] = cursor.take(cursor.varint())
            _counts(context, tables[context])
        if number <= self.number or _size_bytes(self.tables | tables) > MAX_MODEL_BYTES:
            raise ProtocolError("the model is out of order or too large")
        return self.successor(number, tables)


class Learner:
    """Counts symbols, and gives a context a new table once the old one has wasted more than that costs."""

    def __init__(self) -> None:
        self.model = Model()
        self._waiting: list[Cells] = []
        self._waiting_symbols = 0
        self._frames = 0
        self._learn_at_frame = 4
        self._counts: dict[int, Cells] = {}
        self._until_review: dict[int, int] = {}

    def observe(self, contexts: Cells, symbols: Cells) -> None:
        """Takes the symbols of one frame. `model` may be a new one afterwards."""
        stride = len(symbols) // MAX_WAITING_SYMBOLS * 2 + 1
        self._waiting.append(contexts[::stride] << _SYMBOL_BITS | symbols[::stride])
        self._waiting_symbols += len(self._waiting[-1])
        self._frames += 1
        if self._frames >= self._learn_at_frame or self._waiting_symbols >= MAX_WAITING_SYMBOLS:
            self._learn_at_frame = self._frames + min(self._frames, MAX_FRAMES_BETWEEN_MODELS)
            self._learn()

    def _learn(self) -> None:
        keys, amounts = np.unique(np.concatenate(self._waiting), return_counts=True)
        self._waiting, self._waiting_symbols = [], 0
        for key, amount in zip(keys.tolist(), amounts.tolist(), strict=True):
            context, symbol = divmod(key, 1 << _SYMBOL_BITS)
            if context not in self._counts:
                self._counts[context] = np.zeros_like(PRIORS[context % ALPHABETS])
                self._until_review[context] = 4
            self._counts[context][symbol] += amount
            self._until_review[context] -= amount
        due = [context for context, left in self._until_review.items() if left <= 0]
        tables = {context: table for context in due if (table := self._review(context))}
        if tables and _size_bytes(self.model.tables | tables) <= MAX_MODEL_BYTES:
            self.model = self.model.successor(self.model.number + 1, tables)

    def _review(self, context: int) -> bytes | None:
        counts = self._counts[context]
        while counts.max() >= MAX_COUNT:
            counts >>= 1
        self._until_review[context] = max(4, int(counts.sum()) // 4)
        table = _table(counts)
        old, new = (_weights(context, which) for which in (self.model.tables.get(context, b""), table))
        saved_bits = counts @ np.log2(new / new.sum() * old.sum() / old)
        return table if saved_bits > 8 * (len(table) + 2) else None


def _table(counts: Cells) -> bytes:
    symbols = counts.nonzero()[0]
    levels = _LEVELS.searchsorted(counts[symbols] * 6 // 5, "right") - 1
    return varints(*np.column_stack([np.diff(symbols, prepend=-1) - 1, levels]).ravel().tolist())


def _counts(context: int, table: bytes) -> Cells:
    counts = np.zeros_like(PRIORS[context % ALPHABETS])
    cursor, symbol = Cursor(table), -1
    while cursor.more:
        symbol += cursor.varint() + 1
        level = cursor.varint()
        if symbol >= len(counts) or level >= len(_LEVELS):
            raise ProtocolError("the model names a symbol or a count that does not exist")
        counts[symbol] = _LEVELS[level]
    return counts


def _weights(context: int, table: bytes) -> Cells:
    """The counts, plus the prior for what was never seen: more of it where much was seen only once."""
    counts, prior = _counts(context, table), PRIORS[context % ALPHABETS]
    weights: Cells = counts * prior.sum() + prior * (1 + np.count_nonzero(counts == 1))
    return weights


@lru_cache(maxsize=_REMEMBERED_TABLES)
def _packed_slots(alphabet: int, table: bytes) -> Cells:
    starts, lengths = slots_for(_weights(alphabet, table))
    return lengths << SLOT_BITS | starts


def _size_bytes(tables: dict[int, bytes]) -> int:
    return sum(map(len, tables.values())) + _TABLE_OVERHEAD_BYTES * len(tables)
