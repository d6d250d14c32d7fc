"""TickInput that come from hashes, addresses or the file system."""

import enum
import heapq
import os
from pathlib import Path

import tickwire as tw
from tests.desync.gallery.base import GalleryGame

TOWNS = ("Ash", "Birch", "Cedar", "Elm", "Fir", "Hazel", "Larch", "Maple", "Oak", "Pine", "Rowan", "Yew")
Ore = enum.Enum("Ore", TOWNS, module=__name__)
LEVELS = Path(__file__).parent


class SetOfStrings(GalleryGame):
    collection = set

    def __init__(self, setup):
        super().__init__(setup)
        self.towns = self.collection(TOWNS)
        self.gold = dict.fromkeys(TOWNS, 0)

    def act(self, tick):
        for town in self.towns:
            self.gold[town] += self.rng.randrange(1000)  # blamed


class SetOfStringsFixed(SetOfStrings):
    collection = tw.OrderedSet


class SetOfEnums(GalleryGame):
    def act(self, tick):
        self.value = "".join(ore.name[0] for ore in set(Ore))  # blamed


class SetOfEnumsFixed(GalleryGame):
    def act(self, tick):
        self.value = "".join(ore.name[0] for ore in tw.OrderedSet(Ore))


class Spark:
    def __init__(self, letter):
        self.letter = letter


class SetOfObjects(GalleryGame):
    collection = set

    def __init__(self, setup):
        super().__init__(setup)
        self.sparks = [Spark(town[0]) for town in TOWNS]

    def act(self, tick):
        self.value = "".join(spark.letter for spark in self.collection(self.sparks))  # blamed


class SetOfObjectsFixed(SetOfObjects):
    collection = tw.OrderedSet


class SetOfInts(GalleryGame):
    """8 and 0 want the same slot, and the first to come gets it."""

    collection = set

    def __init__(self, setup):
        super().__init__(setup)
        self.burning = self.collection()

    def step(self, tick):
        if tick.number < 2:
            self.burning.add(8 - 8 * tick.number)
        super().step(tick)

    def act(self, tick):
        self.value = next(iter(self.burning))  # blamed


class SetOfIntsFixed(SetOfInts):
    collection = tw.OrderedSet


class SetWithNone(GalleryGame):
    collection = set

    def act(self, tick):
        # Tuples of one length move together, so two processes would often give them the same order.
        members = [(n, *[None] * n) for n in range(12)]
        self.value = "".join(f"{member[0]:x}" for member in self.collection(members))  # blamed


class SetWithNoneFixed(SetWithNone):
    collection = tw.OrderedSet


class IdAsName(GalleryGame):
    def act(self, tick):
        self.value = [id(unit) for unit in self.units][-1]  # blamed


class IdAsNameFixed(GalleryGame):
    def act(self, tick):
        self.value = [unit.id for unit in self.units][-1]


class HashAsName(GalleryGame):
    def act(self, tick):
        self.value = hash("Rowan")  # blamed


class HashAsNameFixed(GalleryGame):
    def act(self, tick):
        self.value = tw.checksum("Rowan")


class HeapTies(GalleryGame):
    def tie_break(self, town):
        return hash(town)

    def act(self, tick):
        heap = []
        for town in TOWNS:
            heapq.heappush(heap, (1, self.tie_break(town), town))
        self.value = "".join(heapq.heappop(heap)[2][0] for _ in TOWNS)  # blamed


class HeapTiesFixed(HeapTies):
    def tie_break(self, town):
        return TOWNS.index(town)


class FileOrder(GalleryGame):
    def act(self, tick):
        self.value = next(name for name in os.listdir(LEVELS) if name.endswith(".py"))  # blamed


class FileOrderFixed(GalleryGame):
    def act(self, tick):
        self.value = min(name for name in os.listdir(LEVELS) if name.endswith(".py"))
