"""A game as a few coloured characters, for the terminal."""

from collections.abc import Iterator

from rich.text import Text

from tickwire.cli.demo.messages import Mark
from tickwire.demos.arena.level import PLATFORM_WIDTH, WALLS
from tickwire.demos.arena.rules import Arena
from tickwire.demos.duel.rules import FULL_HEALTH, Duel, Stance
from tickwire.demos.rounds import COLOURS, HEIGHT, WIDTH
from tickwire.demos.skirmish.rules import Skirmish

COLUMNS, ROWS = 64, 12
CELL_WIDTH, CELL_HEIGHT = WIDTH // COLUMNS, HEIGHT // ROWS
# Facing right. Facing left they are mirrored.
FIGURES = {
    Stance.FREE: ("     o", "    /|\\", "    / \\"),
    Stance.BLOCK: ("     o|", "     |/", "    / \\"),
    Stance.PUNCH: ("     o", "    /|===", "    / \\"),
    Stance.KICK: ("    o", "    /\\____", "     |"),
    Stance.HURT: ("   o", "    \\-", "    / \\"),
    Stance.DOWN: ("", "", " o__/\\"),
}
FIGURE_MIDDLE = 5
MIRRORED = str.maketrans("/\\", "\\/")


def marks(game: Skirmish | Duel | Arena) -> list[Mark]:
    if isinstance(game, Skirmish):
        return list(_skirmish(game))
    return list(_duel(game) if isinstance(game, Duel) else _arena(game))


def render(scene: list[Mark]) -> Text:
    cells = {(int(mark.y // CELL_HEIGHT), int(mark.x // CELL_WIDTH)): mark for mark in scene}
    text = Text(no_wrap=True, overflow="crop")
    for row in range(ROWS):
        text.append("\n" * (row > 0))
        for column in range(COLUMNS):
            mark = cells.get((row, column))
            text.append(mark.glyph if mark else " ", style_of(mark.colour) if mark else None)
    return text


def style_of(colour: int | None) -> str:
    return "dim" if colour is None else COLOURS[colour % len(COLOURS)]


def _skirmish(game: Skirmish) -> Iterator[Mark]:
    yield from (Mark(unit.x, unit.y, "x", unit.colour) for unit in game.units.values())
    yield from (Mark(base.x, base.y, "@", base.colour) for base in game.bases.values())
    colours = {player: base.colour for player, base in game.bases.items()}
    for beacon in game.beacons:
        yield Mark(beacon.x, beacon.y, "O", None if beacon.owner is None else colours.get(beacon.owner))


def _duel(game: Duel) -> Iterator[Mark]:
    yield from (Mark(x, HEIGHT - 1, "-") for x in range(0, WIDTH, CELL_WIDTH))
    for side, fighter in enumerate(game.fighters.values()):
        for cell in range(round(fighter.health / FULL_HEALTH * (COLUMNS / 2 - 2))):
            yield Mark(abs(side * (WIDTH - 1) - cell * CELL_WIDTH), 0, "=", fighter.colour)
        for row, line in enumerate(FIGURES[fighter.stance], ROWS - 4):
            for column, glyph in enumerate(line if fighter.facing > 0 else line.translate(MIRRORED)):
                x = fighter.x + (column - FIGURE_MIDDLE) * fighter.facing * CELL_WIDTH
                if glyph != " ":
                    yield Mark(x, row * CELL_HEIGHT - fighter.y, glyph, fighter.colour)


def _arena(game: Arena) -> Iterator[Mark]:
    for wall in WALLS:
        for y in range(wall.top + 10, wall.bottom, CELL_HEIGHT):
            yield from (Mark(x, y, "#") for x in range(wall.left, wall.right, CELL_WIDTH))
    for offset in range(0, PLATFORM_WIDTH, CELL_WIDTH):
        yield Mark(game.platform.x - PLATFORM_WIDTH / 2 + offset, game.platform.y, "=")
    yield from (Mark(bolt.x, bolt.y, ".", bolt.colour) for bolt in game.bolts.values())
    yield from (Mark(ship.x, ship.y, "@" if ship.hp else "*", ship.colour) for ship in game.ships.values())
