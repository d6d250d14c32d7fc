"""Arena's picture, keys and mouse. The client has already blended and predicted the entities."""

import math
from collections.abc import Mapping
from dataclasses import astuple, replace

import pygame
from pygame import Rect, Surface, Vector2

from tickwire.demos import paint
from tickwire.demos.arena import rules
from tickwire.demos.arena.level import PLATFORM_HEIGHT, PLATFORM_WIDTH, RADIUS, Platform, Wall, walls_of
from tickwire.demos.arena.rules import (
    FULL_HP,
    Bolt,
    Controls,
    Entity,
    Fire,
    Impact,
    Scoreboard,
    Ship,
    ship_id,
)
from tickwire.demos.paint import FLOOR, GOOD, NIGHT, RULE, WHITE, colour_of, mix
from tickwire.demos.rounds import Phase
from tickwire.demos.view import Keys, View


class ArenaView(View):
    goal = f"The first to {rules.WINNING_SCORE} wins. Only your radar's square shows ships in the shadows."
    keys = "W, A, S, D: move     Mouse: aim     Click: fire"

    def __init__(self) -> None:
        super().__init__()
        self._loaded_at_ms = 0.0
        self._shift = 0.0

    def control(self, events: list[pygame.Event], world: Mapping[int, Entity], me: int) -> list[object]:
        ship, board = world.get(ship_id(me)), world.get(rules.SCOREBOARD_ID)
        if not (isinstance(ship, Ship) and isinstance(board, Scoreboard)):
            return []
        x, y = pygame.mouse.get_pos()
        controls = Controls(*Keys(events).directions(), aim=round(math.atan2(y - ship.y, x - ship.x), 2))
        clicks = pygame.mouse.get_pressed()[0] or any(
            event.type == pygame.MOUSEBUTTONDOWN for event in events
        )
        now_ms = pygame.time.get_ticks()
        # The server checks these too. A shot that it refused would be shown, and then vanish.
        if clicks and ship.hp and board.current.phase is Phase.FIGHT and now_ms >= self._loaded_at_ms:
            self._loaded_at_ms = now_ms + 1000 * rules.RELOAD_SECONDS
            return [controls, Fire(controls.aim)]
        return [controls]

    def show(self, effect: object) -> None:
        if isinstance(effect, Impact):
            colour = WHITE if effect.hit else colour_of(effect.colour)
            self.sparks.burst(colour, effect.place, 10 if effect.hit else 4, 160)
            if effect.fatal:
                self.sparks.burst("#ffe8a3", effect.place, 28, 300)

    def draw(self, field: Surface, world: Mapping[int, Entity], me: int, alpha: float) -> None:
        field.blit(paint.grid(field.get_size()), (0, 0))
        walls, platform, own = walls_of(world), world[rules.PLATFORM_ID], world.get(ship_id(me))
        assert isinstance(platform, Platform)
        if isinstance(own, Ship):
            draw_shadows(field, walls, Vector2(own.place))
            radar = Rect(own.place, (0, 0)).inflate(2 * rules.RADAR_REACH, 2 * rules.RADAR_REACH)
            pygame.draw.rect(field, mix(FLOOR, GOOD, 0.25), radar, 1)
        deck = Rect((platform.x, platform.y), (0, 0)).inflate(PLATFORM_WIDTH, PLATFORM_HEIGHT)
        pygame.draw.rect(field, mix(FLOOR, "#ffd166", 0.15), deck, border_radius=10)
        pygame.draw.rect(field, mix(FLOOR, "#ffd166", 0.6), deck, 2, border_radius=10)
        for wall in walls:
            area = Rect(wall.left, wall.top, wall.right - wall.left, wall.bottom - wall.top)
            pygame.draw.rect(field, RULE, area)
            pygame.draw.rect(field, "#56679b", area, 2)
        for entity in world.values():
            if isinstance(entity, Bolt) and entity.range_left > 0:
                paint.stroke(field, colour_of(entity.colour), entity.moved(-22).place, entity.place, 3)
            elif isinstance(entity, Ship) and entity is not own:
                draw_ship(field, entity, mine=False)
        if isinstance(own, Ship):
            draw_ship(field, self._on_deck(own, platform), mine=True)

    def _on_deck(self, ship: Ship, platform: Platform) -> Ship:
        """One's own ship is drawn a moment ahead of the platform, so a rider is eased back to its place on it."""
        wanted = 0.0 if ship.offset is None else platform.x + ship.offset - ship.x
        self._shift += (wanted - self._shift) * 0.2
        return replace(ship, x=ship.x + self._shift)


def draw_shadows(field: Surface, walls: list[Wall], eye: Vector2) -> None:
    for left, top, right, bottom in map(astuple, walls):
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
