"""Skirmish's picture and mouse. Which units are selected is this window's business, not the game's."""

import pygame
from pygame import Rect, Surface, Vector2

from tickwire.demos import paint
from tickwire.demos.paint import FLOOR, GREY, NIGHT, WHITE, colour_of, mix
from tickwire.demos.skirmish import rules
from tickwire.demos.skirmish.rules import Base, Beacon, Move, Shot, Skirmish, Unit
from tickwire.demos.view import Keys, View


class SkirmishView(View):
    goal = "Hold beacons to train faster. The last base standing wins."
    keys = "Drag: select     Space: select all     Right click: move"

    def __init__(self) -> None:
        super().__init__()
        self.selected: tuple[int, ...] = ()
        self.drag_start: tuple[int, int] | None = None
        self.headings: dict[int, float] = {}

    def control(self, events: list[pygame.Event], world: Skirmish, me: int) -> list[object]:
        army = world.army(me)
        self.selected = tuple(key for key in army if key in self.selected or Keys(events).any(pygame.K_SPACE))
        moves: list[object] = []
        for event in events:
            if event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
                self.drag_start = event.pos
            elif (
                event.type == pygame.MOUSEBUTTONUP and event.button == pygame.BUTTON_LEFT and self.drag_start
            ):
                box = box_between(self.drag_start, event.pos).inflate(20, 20)
                self.selected = tuple(k for k in army if box.collidepoint(world.units[k].x, world.units[k].y))
                self.drag_start = None
            elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_RIGHT:
                moves.append(Move(self.selected or army, *event.pos))
                self.sparks.burst(WHITE, event.pos, 8, 70)  # at once, which hides the command's delay
        return moves

    def show(self, effect: object) -> None:
        if isinstance(effect, Shot):
            self.sparks.beam(mix(colour_of(effect.colour), WHITE, 0.4), effect.source, effect.target, 1, 0.18)
            if effect.fatal:
                self.sparks.burst("#ffe8a3", effect.target, 10, 130)

    def draw(self, field: Surface, world: Skirmish, me: int, alpha: float) -> None:
        field.blit(paint.grid(field.get_size()), (0, 0))
        for beacon in world.beacons:
            draw_beacon(field, beacon, world.bases.get(beacon.owner) if beacon.owner is not None else None)
        for base in world.bases.values():
            draw_base(field, base, mine=base.owner == me)
        self.headings = {key: heading(unit, self.headings.get(key, -90)) for key, unit in world.units.items()}
        for key, unit in world.units.items():
            place = Vector2(unit.x, unit.y)
            if key in self.selected:
                paint.disc(field, mix(FLOOR, WHITE, 0.6), place, 12, 1)
            dart = [
                place + Vector2(p).rotate(self.headings[key]) for p in ((10, 0), (-7, 7), (-3, 0), (-7, -7))
            ]
            paint.polygon(field, NIGHT, [corner + Vector2(1, 3) for corner in dart])
            paint.polygon(field, colour_of(unit.colour), dart)
            if unit.hp < rules.UNIT_HP:
                paint.bar(field, WHITE, Rect(place.x - 8, place.y - 15, 16, 2), unit.hp / rules.UNIT_HP)
        if self.drag_start:
            pygame.draw.rect(field, WHITE, box_between(self.drag_start, pygame.mouse.get_pos()), 1)


def heading(unit: Unit, before: float) -> float:
    way, angle = (Vector2(unit.goal) - (unit.x, unit.y)).as_polar()
    return angle if way > 1 else before


def box_between(a: tuple[int, int], b: tuple[int, int]) -> Rect:
    return Rect(min(a[0], b[0]), min(a[1], b[1]), abs(a[0] - b[0]), abs(a[1] - b[1]))


def star(centre: Vector2, radius: float, corners: int) -> list[Vector2]:
    return [centre + Vector2(0, radius).rotate(360 * corner / corners) for corner in range(corners)]


def draw_beacon(field: Surface, beacon: Beacon, holder: Base | None) -> None:
    colour, centre = colour_of(holder.colour) if holder else pygame.Color(GREY), Vector2(beacon.x, beacon.y)
    paint.disc(field, mix(FLOOR, colour, 0.1), centre, rules.BEACON_RANGE)
    paint.disc(field, mix(FLOOR, colour, 0.45), centre, rules.BEACON_RANGE, 1)
    paint.polygon(field, mix(FLOOR, colour, 0.8), star(centre, 11, 4))


def draw_base(field: Surface, base: Base, mine: bool) -> None:
    colour, centre = colour_of(base.colour), Vector2(base.x, base.y)
    paint.disc(field, mix(FLOOR, colour, 0.1), centre, 50)
    paint.polygon(field, colour, star(centre, 32, 6))
    paint.polygon(field, mix(NIGHT, colour, 0.2), star(centre, 27, 6))
    paint.polygon(field, colour, star(centre, 6 + 14 * min(base.training / rules.TRAINING_TICKS, 1), 6))
    paint.bar(field, colour, Rect(base.x - 30, base.y - 45, 60, 5), base.hp / rules.BASE_HP)
    if mine:
        paint.text(field, "you", 20, center=(base.x, base.y + 44))
