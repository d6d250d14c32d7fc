"""Symbol statistics that a server learns from its own frames and publishes as numbered models.

A model is a table of whole-number counts for each context that was worth one. It travels as the tables that
differ from the last model the client was sent.

With `visible`, each client has its own, learnt only from what it was sent, so not even the statistics tell it about a
hidden entity. The server sends no further model until `ModelHeld` has answered the last.
"""

from functools import lru_cache
from itertools import chain, pairwise

import numpy as np

from tickwire.base.errors import ProtocolError
from tickwire.base.varints import Cursor, varints
from tickwire.snapshot.arithmetic import SLOT_BITS, STEPS_PER_BIT, Slots, listed_slots, slots_for
from tickwire.snapshot.arrays import NO_CELLS, Cells, opens_run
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
SYMBOL_BITS = 10
# A model mostly has the tables of the one before it. Each of these takes up to 6 kB.
_REMEMBERED_TABLES = 4096


class Codebook:
    """All the slots of a model in one array, so that the encoder finds those of many symbols at once."""

    def __init__(self, tables: dict[int, bytes], context_count: int) -> None:
        parts = [_packed_slots(alphabet, b"") for alphabet in range(ALPHABETS)]
        parts += [_packed_slots(context % ALPHABETS, table) for context, table in tables.items()]
        firsts = np.cumsum([0, *map(len, parts[:-1])], dtype=np.int64)
        self._slots = np.concatenate(parts)
        self._firsts = np.tile(firsts[:ALPHABETS], context_count // ALPHABETS)
        self._firsts[list(tables)] = firsts[ALPHABETS:]

    def look_up(self, contexts: Cells, symbols: Cells) -> Cells:
        """The length of each symbol, above the SLOT_BITS of its start. Contexts out of range give nonsense."""
        return self._slots.take(self._firsts.take(contexts, mode="clip") + symbols, mode="clip")


class Model(dict[int, Slots]):
    """Maps a context to the decoder's slots, which are built on first use. Number 0 has learnt nothing."""

    def __init__(self, number: int = 0, tables: dict[int, bytes] | None = None) -> None:
        self.number = number
        self.tables = tables or {}
        self._codebook: Codebook | None = None

    def __missing__(self, context: int) -> Slots:
        return self.setdefault(context, _listed_slots(context % ALPHABETS, self.tables.get(context, b"")))

    def codebook(self, context_count: int) -> Codebook:
        if self._codebook is None:
            self._codebook = Codebook(self.tables, context_count)
        return self._codebook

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
    """Counts symbols, and gives a context a new table once the old one has wasted more than that costs.

    Learners with different `phase`, from 0 to 1, learn on different frames, though they began together.
    """

    def __init__(self, context_count: int, phase: float = 0.0) -> None:
        self.model = Model()
        self._context_count = context_count
        self._waiting: list[Cells] = []
        self._waiting_symbols = self._frames = 0
        self._stretch = 1 + phase
        self._learn_at_frame = 4 * self._stretch
        # Each code that has been seen, in order, and how often.
        self._codes = self._counts = NO_CELLS
        self._messages: dict[int, bytes] = {}

    def observe(self, written: Cells) -> None:
        """Takes the codes of one frame. `model` may be a new one afterwards."""
        stride = len(written) // MAX_WAITING_SYMBOLS * 2 + 1
        # A copy, or it would keep every client's codes alive.
        self._waiting.append(written[::stride].copy())
        self._waiting_symbols += len(self._waiting[-1])
        self._frames += 1
        if (
            self._frames >= self._learn_at_frame
            or self._waiting_symbols >= MAX_WAITING_SYMBOLS * self._stretch
        ):
            self._learn_at_frame = self._frames + min(self._frames, MAX_FRAMES_BETWEEN_MODELS * self._stretch)
            self._count()
            self._revise()

    def changes_since(self, held: Model) -> bytes:
        if held.number not in self._messages:
            self._messages[held.number] = self.model.changes_since(held)
        return self._messages[held.number]

    def _count(self) -> None:
        waiting = np.concatenate(self._waiting)
        waiting = np.sort(waiting.compress(waiting >= 0).astype(np.int32))
        self._waiting, self._waiting_symbols = [], 0
        firsts = opens_run(waiting).nonzero()[0]
        codes = np.concatenate((self._codes, waiting.take(firsts)))
        counts = np.concatenate((self._counts, np.diff(firsts, append=len(waiting))))
        order = codes.argsort(kind="stable")
        firsts = opens_run(codes.take(order)).nonzero()[0]
        codes, counts = codes.take(order.take(firsts)), np.add.reduceat(counts.take(order), firsts)
        while (is_full := counts >= MAX_COUNT).any():
            counts >>= np.isin(codes >> SYMBOL_BITS, codes[is_full] >> SYMBOL_BITS)
        self._codes, self._counts = codes[counts > 0], counts[counts > 0]

    def _revise(self) -> None:
        contexts, symbols = np.divmod(self._codes, 1 << SYMBOL_BITS)
        counts, firsts = self._counts, opens_run(contexts).nonzero()[0]
        lengths = self.model.codebook(self._context_count).look_up(contexts, symbols) >> SLOT_BITS
        sizes, totals = np.diff(firsts, append=len(counts)), np.add.reduceat(counts, firsts)
        # A table that fitted exactly would save this much. Most contexts need no closer look.
        best_bits = np.log2((totals + 1).repeat(sizes) / counts)
        saved_bits = np.add.reduceat(counts * (lengths / STEPS_PER_BIT - best_bits), firsts)
        tables = {}
        for n in (saved_bits > 8 * (2 * sizes + 2)).nonzero()[0].tolist():
            context, own = int(contexts[firsts[n]]), slice(firsts[n], firsts[n] + sizes[n])
            table = _table(symbols[own], counts[own])
            new_lengths = _packed_slots(context % ALPHABETS, table).take(symbols[own]) >> SLOT_BITS
            if counts[own] @ (lengths[own] - new_lengths) > 8 * STEPS_PER_BIT * (len(table) + 2):
                tables[context] = table
        if tables and _size_bytes(self.model.tables | tables) <= MAX_MODEL_BYTES:
            self.model, self._messages = self.model.successor(self.model.number + 1, tables), {}


def _table(symbols: Cells, counts: Cells) -> bytes:
    levels = _LEVELS.searchsorted(counts * 6 // 5, "right") - 1
    gaps = [symbol - before - 1 for before, symbol in pairwise([-1, *symbols.tolist()])]
    return varints(*chain.from_iterable(zip(gaps, levels.tolist(), strict=True)))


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


# Without a table, all contexts of an alphabet share one list.
@lru_cache(maxsize=64)
def _listed_slots(alphabet: int, table: bytes) -> Slots:
    return listed_slots(_weights(alphabet, table))


def _size_bytes(tables: dict[int, bytes]) -> int:
    return sum(map(len, tables.values())) + _TABLE_OVERHEAD_BYTES * len(tables)
