"""The libraries that docs/state.md lists, each used as it says."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest

import tickwire as tw
from tests.editing import Project
from tests.state.test_caches import play

attrs, esper, nx, numpy, pathfinding, pydantic, shapely, sortedcontainers, tcod = map(
    pytest.importorskip,
    ["attrs", "esper", "networkx", "numpy", "pathfinding", "pydantic", "shapely", "sortedcontainers", "tcod"],
)
Grid = pytest.importorskip("pathfinding.core.grid").Grid
GridNode = pytest.importorskip("pathfinding.core.node").GridNode
AStarFinder = pytest.importorskip("pathfinding.finder.a_star").AStarFinder

PAGE = (Path(__file__).parents[2] / "docs" / "state.md").read_text(encoding="utf-8")
RECIPES = {}
exec(re.search(r"(?s)## Other libraries.*?```python\n(.*?)```", PAGE)[1], RECIPES)


@attrs.frozen(cache_hash=True)
class Port:
    name: str


@attrs.define
class Ship:
    cargo: int = 0

    @cached_property
    def draught(self):
        return self.cargo + 1


class Crew(pydantic.BaseModel):
    hands: list[int] = pydantic.Field(default_factory=list)
    _mood: int = pydantic.PrivateAttr(0)

    @cached_property
    def size(self):
        return len(self.hands)


class Flag(pydantic.BaseModel, frozen=True):
    colour: str


@dataclass
class Gull:
    height: int


class Climb(esper.Processor):
    def process(self, tick):
        for entity, gull in esper.get_component(Gull):
            gull.height += 1
            if gull.height > 3:
                esper.delete_entity(entity)


def backwards(number):
    return -number


@tw.game(types=(nx, Grid, GridNode, sortedcontainers, tcod.bsp.BSP))
class Harbour:
    def __init__(self, setup):
        self.ports, self.dues = [Port("Ayr")], {Port("Wick"): 0, Flag(colour="red"): 0}
        self.ship, self.crew = Ship(), Crew()
        self.routes = [
            nx.path_graph(3, kind) for kind in (nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph)
        ]
        self.depths = sortedcontainers.SortedList(range(2100))
        self.queue = sortedcontainers.SortedKeyList(key=backwards)
        self.prices, self.berths = sortedcontainers.SortedDict(), sortedcontainers.SortedSet()
        self.net = shapely.Point(0, 0).buffer(1, quad_segs=1)
        self.grid = Grid(matrix=[[1] * 3] * 3)
        self.clear, self.docks = numpy.ones((4, 4), bool), tcod.bsp.BSP(0, 0, 8, 8)
        self.docks.split_once(True, 4)
        self.gulls = []
        self.log = 0

    def step(self, tick):
        self.dues[Port("Wick")] += 1
        self.dues[Flag(colour="red")] += 1
        self.ship.cargo += 1
        self.crew.hands.append(1)
        self.crew._mood += 1
        self.queue.add(tick.number)
        self.prices[-tick.number] = 1
        self.berths.add(tick.number % 3)
        self.net = self.net.union(shapely.box(0, 0, 1, 2))
        self.gulls.append([Gull(0)])
        RECIPES["run_esper"](self.gulls, tick)
        if tick.number % 6 == 5:
            for graph in self.routes:
                graph.add_edge(0, tick.number)
                self.log += len(graph.edges) + graph.degree[0] + len(nx.shortest_path(graph, 0, 2))
            path, _ = AStarFinder().find_path(self.grid.node(0, 0), self.grid.node(2, 2), self.grid)
            cost = tcod.path.SimpleGraph(cost=self.clear.astype("int8"), cardinal=1, diagonal=0)
            finder = tcod.path.Pathfinder(cost)
            finder.add_root((0, 0))
            self.log += (
                len(path) + len(finder.path_to((3, 3))) + int(tcod.map.compute_fov(self.clear, (0, 0)).sum())
            )
            self.log += self.ship.draught + self.crew.size + self.depths[1500]


def draw(game):
    views = [
        (list(graph.nodes), list(graph.edges), list(graph.adj), graph.degree[0]) for graph in game.routes
    ]
    return views, hash(game.ports[0]), game.ship.draught, game.crew.size, game.depths[1200], game.net.area


@pytest.fixture(autouse=True)
def empty_world():
    esper.add_processor(Climb())
    yield
    esper.remove_processor(Climb)
    esper.clear_database()


@pytest.mark.parametrize("sync", [tw.Lockstep(), tw.Rollback()])
def test_a_match_with_drawing_on_one_side_stays_in_step(sync):
    for game in play(Harbour, draw, sync=sync):
        restored = tw.restore(tw.capture(game), Harbour)
        assert (restored.ship.draught, restored.crew.size, restored.depths[2050]) == (7, 6, 2050)
        assert restored.dues[Port("Wick")] == restored.crew._mood == restored.queue[0] + 1
        assert [gull.height for (gull,) in restored.gulls] == [3, 2, 1]
        assert (restored.net, list(restored.berths)) == (game.net, [0, 1, 2])


@tw.game(types=Harbour.__tickwire_types__)
class Checked(Harbour):
    def step(self, tick):
        self.gulls.clear()  # other processes have no processor
        super().step(tick)
        self.gulls.clear()


def test_the_check_passes():
    tw.testing.check(Checked, ticks=8)


@tw.game()
class Colony:
    def __init__(self, setup):
        esper.create_entity(Gull(0))

    def step(self, tick):
        esper.process(tick)


def test_the_check_fails_a_game_that_lives_in_esper():
    with pytest.raises(AssertionError, match=r"esper\._entities"):
        tw.testing.check(Colony, ticks=3)


@pytest.mark.filterwarnings("ignore")
def test_what_tcod_keeps_in_c_is_refused():
    for held in (tcod.map.Map(2, 2), tcod.random.Random(), tcod.noise.Noise(2), tcod.console.Console(2, 2)):
        with pytest.raises(tw.StateError, match="C library"):
            tw.capture(held)


def test_new_fields_of_attrs_and_pydantic_get_their_defaults(tmp_path, monkeypatch):
    project = Project(tmp_path, monkeypatch)
    old = project.write("""
        import attrs, pydantic
        @attrs.define
        class Mast:
            height: int
        class Sail(pydantic.BaseModel):
            area: int
        class Game: pass
    """)
    data = tw.capture([old.Mast(3), old.Sail(area=4)])
    new = project.edit(
        {
            "height: int": "height: int\n    ropes: list = attrs.Factory(list)",
            "area: int": "area: int\n    rips: list = []",
        }
    )
    assert tw.restore(data, new.Game) == [new.Mast(3), new.Sail(area=4)]
    project.close()
