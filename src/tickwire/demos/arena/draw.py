"""Arena's picture, keys and mouse. The client has already blended and predicted the entities."""

import math
from collections.abc import Mapping

import pygame
from pygame import Rect, Surface, Vector2

from tickwire.demos import paint
from tickwire.demos.arena.level import RADIUS, WALLS
from tickwire.demos.arena.rules import FULL_HP, WINNING_SCORE, Beam, Controls, Entity, Ship, ship_id
from tickwire.demos.paint import FLOOR, NIGHT, RULE, WHITE, colour_of, mix
from tickwire.demos.view import Keys, View


class ArenaView(View):
    goal = f"The first to {WINNING_SCORE} wins. Ships in the shadows are never sent to you."
    keys = "W, A, S, D: move     Mouse: aim     Click: fire"

    def control(self, events: list[pygame.Event], world: Mapping[int, Entity], me: int) -> list[object]:
        ship = world.get(ship_id(me))
        if not isinstance(ship, Ship):
            return []
        x, y = pygame.mouse.get_pos()
        fire = pygame.mouse.get_pressed()[0] or any(event.type == pygame.MOUSEBUTTONDOWN for event in events)
        return [
            Controls(*Keys(events).directions(), fire=fire, aim=round(math.atan2(y - ship.y, x - ship.x), 2))
        ]

    def show(self, effect: object) -> None:
        if isinstance(effect, Beam):
            colour = colour_of(effect.colour)
            self.sparks.beam(colour, effect.source, effect.target, 3, 0.3)
            self.sparks.burst(WHITE if effect.hit else colour, effect.target, 10 if effect.hit else 4, 160)
            if effect.fatal:
                self.sparks.burst("#ffe8a3", effect.target, 28, 300)

    def draw(self, field: Surface, world: Mapping[int, Entity], me: int, alpha: float) -> None:
        field.blit(paint.grid(field.get_size()), (0, 0))
        ships = [entity for entity in world.values() if isinstance(entity, Ship)]
        for ship in ships:
            if ship.player == me:
                draw_shadows(field, Vector2(ship.place))
        for left, top, right, bottom in WALLS:
            area = Rect(left, top, right - left, bottom - top)
            pygame.draw.rect(field, RULE, area)
            pygame.draw.rect(field, "#56679b", area, 2)
        for ship in ships:
            draw_ship(field, ship, mine=ship.player == me)


def draw_shadows(field: Surface, eye: Vector2) -> None:
    for left, top, right, bottom in WALLS:
        corners = [Vector2(left, top), Vector2(right, top), Vector2(right, bottom), Vector2(left, bottom)]
        for a, b in zip(corners, corners[1:] + corners[:1], strict=True):
            if (b - a).cross(eye - a) > 0:  # an edge that faces away from the eye
                far_a, far_b = (a - eye).normalize(), (b - eye).normalize()
                far = [eye + ray * 1700 for ray in (far_b, (far_a + far_b).normalize(), far_a)]
                paint.polygon(field, "#070a15", [a, b, *far])


def draw_ship(field: Surface, ship: Ship, mine: bool) -> None:
    colour, centre = colour_of(ship.colour), Vector2(ship.place)
    if not ship.hp:
        paint.disc(field, mix(FLOOR, colour, 0.4), centre, RADIUS, 2)
        return
    if mine:
        paint.disc(field, WHITE, centre, RADIUS + 5, 1)
    paint.disc(field, colour, centre, RADIUS)
    paint.disc(field, mix(colour, NIGHT, 0.6), centre, RADIUS - 5)
    paint.stroke(field, WHITE, centre, centre + Vector2(RADIUS + 8, 0).rotate_rad(ship.aim), 3)
    paint.bar(field, colour, Rect(ship.x - 15, ship.y - 31, 30, 4), ship.hp / FULL_HP)
