"""State that is kept outside the game object."""

import functools
import itertools

import tickwire as tw
from tests.desync.gallery.base import GalleryGame, Unit

FALLEN = []
SERIALS = itertools.count(100)
ROUTES = {}


class ClassCounter(GalleryGame):
    next_id = 100

    def act(self, tick):
        self.value = ClassCounter.next_id  # blamed
        ClassCounter.next_id += 1  # changes


class ModuleCounter(GalleryGame):
    def act(self, tick):
        self.value = next(SERIALS)  # blamed


class CounterFixed(GalleryGame):
    def __init__(self, setup):
        super().__init__(setup)
        self.next_id = 100

    def act(self, tick):
        self.value = self.next_id
        self.next_id += 1


class ModuleList(GalleryGame):
    def act(self, tick):
        FALLEN.append(tick.number)
        self.value = len(FALLEN)  # blamed


class DefaultArgument(GalleryGame):
    def act(self, tick, fallen=[]):  # noqa: B006
        fallen.append(tick.number)
        self.value = len(fallen)  # blamed


class ListFixed(GalleryGame):
    def __init__(self, setup):
        super().__init__(setup)
        self.fallen = []

    def act(self, tick):
        self.fallen.append(tick.number)
        self.value = len(self.fallen)


class ModuleMemo(GalleryGame):
    """Filled once, so only the first run in a process changes it."""

    def act(self, tick):
        if tick.players[0].name not in ROUTES:
            ROUTES[tick.players[0].name] = tick.number  # blamed


class Terrain:
    """Equal to any other, so that a cache takes them all for one."""

    def __init__(self):
        self.mud = 0

    def __eq__(self, other):
        return isinstance(other, Terrain)

    def __hash__(self):
        return 0


@functools.lru_cache
def route_cost(terrain, distance):
    return distance + terrain.mud


@functools.lru_cache
def pure_route_cost(mud, distance):
    return distance + mud


class StaleCache(GalleryGame):
    def __init__(self, setup):
        super().__init__(setup)
        self.terrain = Terrain()

    def step(self, tick):
        self.terrain.mud += tick.number == 3
        self.value = self.cost()  # blamed

    def cost(self):
        return route_cost(self.terrain, 10)


class StaleCacheFixed(StaleCache):
    def cost(self):
        return pure_route_cost(self.terrain.mud, 10)


@tw.local("target")
class LocalAttribute(GalleryGame):
    target = None

    def step(self, tick):
        if tick.number == 2:
            self.target = Unit(hp=5)
        self.value = self.target.hp if self.target and tick.number > 2 else 0  # blamed


class LocalAttributeFixed(GalleryGame):
    target = None
    step = LocalAttribute.step
