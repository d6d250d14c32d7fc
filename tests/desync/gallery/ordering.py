"""TickInput that come from hashes, addresses or the file system."""

import enum
import heapq
import os
from pathlib import Path

import tickwire as tw
from tests.desync.gallery.base import Exhibit

TOWNS = ("Ash", "Birch", "Cedar", "Elm", "Fir", "Hazel", "Larch", "Maple", "Oak", "Pine", "Rowan", "Yew")
Ore = enum.Enum("Ore", TOWNS, module=__name__)
LEVELS = Path(__file__).parent


class SetOfStrings(Exhibit):
    collection = set

    def __init__(self, setup):
        super().__init__(setup)
        self.towns = self.collection(TOWNS)
        self.gold = dict.fromkeys(TOWNS, 0)

    def act(self, tick):
        for town in self.towns:
            self.gold[town] += self.rng.randrange(1000)  # guilty


class SetOfStringsFixed(SetOfStrings):
    collection = tw.OrderedSet


class SetOfEnums(Exhibit):
    def act(self, tick):
        self.value = "".join(ore.name[0] for ore in set(Ore))  # guilty


class SetOfEnumsFixed(Exhibit):
    def act(self, tick):
        self.value = "".join(ore.name[0] for ore in tw.OrderedSet(Ore))


class Spark:
    def __init__(self, letter):
        self.letter = letter


class SetOfObjects(Exhibit):
    collection = set

    def __init__(self, setup):
        super().__init__(setup)
        self.sparks = [Spark(town[0]) for town in TOWNS]

    def act(self, tick):
        self.value = "".join(spark.letter for spark in self.collection(self.sparks))  # guilty


class SetOfObjectsFixed(SetOfObjects):
    collection = tw.OrderedSet


class SetOfInts(Exhibit):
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
        self.value = next(iter(self.burning))  # guilty


class SetOfIntsFixed(SetOfInts):
    collection = tw.OrderedSet


class SetWithNone(Exhibit):
    collection = set

    def act(self, tick):
        self.value = "".join(f"{n:x}" for n, _ in self.collection((n, None) for n in range(12)))  # guilty


class SetWithNoneFixed(SetWithNone):
    collection = tw.OrderedSet


class IdAsName(Exhibit):
    def act(self, tick):
        self.value = [id(unit) for unit in self.units][-1]  # guilty


class IdAsNameFixed(Exhibit):
    def act(self, tick):
        self.value = [unit.id for unit in self.units][-1]


class HashAsName(Exhibit):
    def act(self, tick):
        self.value = hash("Rowan")  # guilty


class HashAsNameFixed(Exhibit):
    def act(self, tick):
        self.value = tw.checksum("Rowan")


class HeapTies(Exhibit):
    def tie_break(self, town):
        return hash(town)

    def act(self, tick):
        heap = []
        for town in TOWNS:
            heapq.heappush(heap, (1, self.tie_break(town), town))
        self.value = "".join(heapq.heappop(heap)[2][0] for _ in TOWNS)  # guilty


class HeapTiesFixed(HeapTies):
    def tie_break(self, town):
        return TOWNS.index(town)


class FileOrder(Exhibit):
    def act(self, tick):
        self.value = next(name for name in os.listdir(LEVELS) if name.endswith(".py"))  # guilty


class FileOrderFixed(Exhibit):
    def act(self, tick):
        self.value = min(name for name in os.listdir(LEVELS) if name.endswith(".py"))
