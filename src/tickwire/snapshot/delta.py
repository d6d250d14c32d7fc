"""A frame as its difference from a baseline: what the encoder and the decoder share. Its parts, in order:

| Part | One symbol or number for each | Context |
|---|---|---|
| Counts | The idle rows that have news, then the new ids | Which it is |
| Gaps | Idle row with news, then new id: how far it is past the one before | Which it is |
| Statuses | Busy row, then idle row with news: gone, the same, changed or replaced | Its last event, and its age |
| Tags | Replaced row, then new id | None |
| Masks | Quad of a changed, replaced or new row: which cells changed | Its last mask, and the mask before |
| Values | Changed cell: its distance from zero, its old value or its trend | Column, and the size of the trend |
| Bytes | Byte of a short patch | Column |

A row is *busy* if something has happened to it lately. The rest cost nothing until something does.

An entity is a row of 64-bit cells, in quads of four. Its tag gives its class, and changes when its id is used again.
Text, bytes, lists, dicts and tuples of any length are blobs, whose cell holds a hash. If the game has any, the delta
opens with the length of the long patches (varint) and those patches. The parts above follow as one arithmetic code,
read as if zeros came after it. A context modulo 4 gives its alphabet: 4 statuses, 16 masks, 810 numbers or 256 bytes.

In a game with `visible`, a row that is gone stays in the table for a time, so an entity that returns to view is coded
against how it was last seen.
"""

from typing import NamedTuple

import numpy as np

from tickwire.snapshot.arrays import Cells, Flags
from tickwire.snapshot.baselines import (
    ARRIVED,
    EARLIER,
    EVENT_BITS,
    EVENT_MASK,
    LEFT,
    MOVED,
    NEW,
    STAMPS,
    VERSIONS,
)
from tickwire.snapshot.schema import QUAD, Schema
from tickwire.snapshot.store import Store
from tickwire.snapshot.symbols import ALPHABETS, BYTE, MASK, NUMBER, STATUS, magnitudes

# New cells and blob bytes that one byte of a frame may stand for, so that a few bytes cannot make a client
# build a world. A frame that packs tighter is padded with zeros, which the decoder ignores.
MAX_EXPANSION = 256
# A longer patch goes beside the code, since a client reads the code a symbol at a time.
MAX_CODED_PATCH_BYTES = 128
BUSY_TICKS = 8

# Contexts are numbered within their alphabet. These numbers belong to no class.
IDLE_COUNT, NEW_COUNT, IDLE_GAP, FIRST_ID, NEXT_ID, TAG = (n * ALPHABETS + NUMBER for n in range(6))
_PER_SLOT = 64
_PER_COLUMN = _PER_SLOT // QUAD

_AGE_STEPS = (1, 2, 4, 8, 32, 256)
_TREND_STEPS = (1, 4, 16, 64, 1024)
# How many steps each number has reached, up to the last step.
_AGE_CLASSES, _TREND_CLASSES = (
    np.searchsorted(steps, np.arange(steps[-1] + 1), "right") for steps in (_AGE_STEPS, _TREND_STEPS)
)
_MASKS = 1 << QUAD
MASK_FLAGS: Flags = np.arange(_MASKS)[:, None] >> np.arange(QUAD) & 1 != 0
# How a mask moves the next one's context, by the mask that it had in the baseline and the one that it has.
MASK_SHIFTS: Cells = ALPHABETS * np.array(
    [[0 if mask == earlier else 1 + (mask > 0) for mask in range(_MASKS)] for earlier in range(_MASKS + NEW)]
)
# By whether a row was out of view, and then by its status. -1 is no event.
_EVENTS = np.array([[LEFT, -1, MOVED, ARRIVED], [-1, ARRIVED, ARRIVED, ARRIVED]]).ravel()


def context_count(schema: Schema) -> int:
    return (schema.slot_count + 1) * _PER_SLOT * ALPHABETS


def busy_from(tick: int) -> int:
    """The least stamp of a busy row, in the baseline of this tick."""
    return max(1, tick - BUSY_TICKS + 1) << EVENT_BITS


def status_contexts(store: Store, table: Cells, rows: Cells, ticks: Cells | int) -> Cells:
    stamps, slots = (
        table[STAMPS].take(rows),
        store.schema.first_slots.take(store.tags.take(table[VERSIONS].take(rows))),
    )
    ages = _AGE_CLASSES.take(ticks - (stamps >> EVENT_BITS), mode="clip")
    contexts: Cells = slots * _PER_SLOT + (ages << EVENT_BITS) + (stamps & EVENT_MASK)
    return contexts * ALPHABETS + STATUS


def masks_of(flags: Flags) -> Cells:
    """One multiplication gathers four bytes into four bits."""
    return (flags.view("<u4").ravel().astype(np.int64) * 0x01020408 >> 24) & (_MASKS - 1)


class Sources(NamedTuple):
    """The quads that are coded, as the baseline has them. `rows` says whose each is, and `depths` which of its."""

    rows: Cells
    depths: Cells
    slots: Cells
    cells: Cells
    trends: Cells
    events: Cells

    @classmethod
    def of(cls, store: Store, table: Cells, changed: Cells, fresh_tags: Cells) -> "Sources":
        """For the `changed` rows of `table`, and then for entities that start from zeros."""
        known, blanks = table.take(changed, axis=1), store.blanks.take(fresh_tags)
        versions = np.concatenate((known[VERSIONS], blanks))
        earlier = np.concatenate((known[EARLIER], blanks))
        events = np.concatenate((known[STAMPS] & EVENT_MASK, np.full(len(blanks), NEW)))
        tags = store.tags.take(versions)
        rows, depths = store.schema.spread(tags)
        cells = store.quads.take(versions.take(rows) + depths, axis=0)
        trends = cells - store.quads.take(earlier.take(rows) + depths, axis=0)
        slots = store.schema.first_slots.take(tags).take(rows) + depths
        return cls(rows, depths, slots, cells, trends, events.take(rows))

    def earlier_masks(self) -> Cells:
        """The masks that the quads had in the baseline, or what happened to them instead."""
        return np.where(self.events, _MASKS - 1 + self.events, masks_of(self.trends != 0))

    def mask_contexts(self, earlier_masks: Cells) -> Cells:
        return (self.slots * _PER_SLOT + earlier_masks * 3) * ALPHABETS + MASK

    def values(self, schema: Schema, places: Cells, elapsed: Cells | int, span: Cells | int) -> "Values":
        """For the cells at `places`. `elapsed` counts from the baseline, and `span` is the baseline's."""
        quads = places >> 2
        old, trends, events = self.cells.take(places), self.trends.take(places), self.events.take(quads)
        columns = self.slots.take(quads) * QUAD + (places & QUAD - 1)
        sizes = _TREND_CLASSES.take(np.minimum(magnitudes(trends), _TREND_STEPS[-1]).view(np.int64))
        classes = np.where(events >= LEFT, len(_TREND_STEPS) + events, sizes)
        contexts = (_PER_SLOT + columns * _PER_COLUMN + classes) * ALPHABETS + NUMBER
        guesses = np.zeros((3, len(places)), np.int64)
        guesses[0] = old
        guesses[1] = old + (trends * elapsed + span // 2) // span
        blobs = schema.is_blob.take(columns).nonzero()[0]
        if len(blobs):
            guesses[:, blobs] = 0
        return Values(
            columns,
            contexts,
            guesses,
            blobs,
            old.take(blobs).tolist(),
            columns.take(blobs) * ALPHABETS + BYTE,
        )


class Values(NamedTuple):
    """Those at `blobs` are not coded. In place of each goes the length and the form of its patch."""

    columns: Cells
    contexts: Cells
    guesses: Cells
    blobs: Cells
    old_blobs: list[int]
    byte_contexts: Cells


def advance(table: Cells, tick: int, rows: Cells, statuses: Cells, versions: Cells, remembers: bool) -> None:
    """Brings `table` to `tick`, in place. `rows` have those `statuses`, and are now those `versions`."""
    stamps = table[STAMPS].take(rows)
    events = _EVENTS.take((stamps & EVENT_MASK == LEFT) * 4 + statuses)
    table[EARLIER] = table[VERSIONS]
    table[EARLIER, rows] = np.where(events == MOVED, table[VERSIONS].take(rows), versions)
    table[VERSIONS, rows] = versions
    # Without memory nothing older than the last frame counts, so clients that missed different frames soon hold
    # equal baselines again, and share encodings.
    if not remembers:
        table[STAMPS] = stamps = 0
    table[STAMPS, rows] = np.where(events < 0, stamps, tick << EVENT_BITS | events)


def arrivals(ids: Cells, versions: Cells, tick: int) -> Cells:
    """The columns of a baseline's table for new ids."""
    return np.array((ids, versions, versions, np.full(len(ids), tick << EVENT_BITS | ARRIVED)))
