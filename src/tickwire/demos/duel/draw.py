"""Duel's picture and keys. A fighter is a few strokes between joints, posed by its stance."""

import math

import pygame
from pygame import Rect, Surface, Vector2

from tickwire.demos import paint
from tickwire.demos.duel.rules import ATTACKS, FULL_HEALTH, Controls, Duel, Fighter, Hit, Knockout, Stance
from tickwire.demos.paint import NIGHT, RULE, WHITE, colour_of, mix
from tickwire.demos.rounds import HEIGHT, WIDTH
from tickwire.demos.view import Keys, View

GROUND = 490
# Forwards and up from the feet: hip, neck, then elbow and hand twice, then knee and foot twice. Far limbs first.
POSES = {
    Stance.FREE: (0, 80, 6, 135, 16, 106, 32, 128, 28, 110, 46, 134, -8, 42, -28, 8, 24, 46, 24, 8),
    Stance.BLOCK: (-8, 72, -8, 124, 20, 104, 22, 140, 24, 112, 28, 152, -12, 38, -34, 8, 22, 42, 22, 8),
    Stance.PUNCH: (8, 78, 24, 132, 10, 104, 34, 118, 58, 134, 92, 135, -14, 44, -38, 8, 34, 44, 32, 8),
    Stance.KICK: (14, 84, -16, 132, -38, 108, -22, 92, 12, 120, 28, 138, 8, 46, -4, 8, 66, 98, 118, 106),
    Stance.HURT: (-4, 78, -30, 126, -18, 96, 4, 90, 2, 116, 24, 124, -14, 42, -36, 8, 20, 44, 26, 8),
    Stance.DOWN: (-30, 16, -86, 18, -70, 10, -44, 8, -76, 34, -50, 24, 6, 14, 44, 8, 0, 42, 30, 8),
}
AIRBORNE = (*POSES[Stance.FREE][:12], 18, 58, -12, 36, 38, 76, 20, 40)


class DuelView(View):
    goal = "Knock your rival out, or be the healthier when time is up."
    keys = "A, D: walk     W: jump     S: block     J: punch     K: kick"

    def __init__(self) -> None:
        super().__init__()
        self.stage = paint_stage()
        self.knockout_frames = 0

    def control(self, events: list[pygame.Event], world: Duel, me: int) -> list[object]:
        keys = Keys(events)
        return [Controls(*keys.directions(), punch=keys.any(pygame.K_j), kick=keys.any(pygame.K_k))]

    def show(self, effect: object) -> None:
        if isinstance(effect, Hit):
            colour, count = (WHITE, 6) if effect.blocked else ("#ffd166", 16)
            self.sparks.burst(colour, (effect.x, GROUND - effect.y), count, 320)
        elif isinstance(effect, Knockout):
            self.knockout_frames = 45

    def draw(self, field: Surface, world: Duel, me: int, alpha: float) -> None:
        field.blit(self.stage, (0, 0))
        for side, (player, fighter) in enumerate(world.fighters.items()):
            draw_fighter(field, fighter, alpha)
            area = Rect(40 + side * (WIDTH // 2 - 20), 28, WIDTH // 2 - 60, 18)
            paint.bar(field, colour_of(fighter.colour), area, fighter.health / FULL_HEALTH)
            if player == me:
                paint.text(field, "you", 22, topleft=(area.left + 4, area.bottom + 6))
        if self.knockout_frames:
            self.knockout_frames -= 1
            paint.text(field, "K.O.", 170, center=(WIDTH // 2, 200))


def joints(pose: tuple[int, ...]) -> list[Vector2]:
    return [Vector2(pose[index : index + 2]) for index in range(0, len(pose), 2)]


def draw_fighter(field: Surface, fighter: Fighter, alpha: float) -> None:
    x, y = fighter.x, fighter.y
    age = fighter.stance_ticks + alpha
    share = age / (14 if fighter.stance is Stance.DOWN else 1)
    if attack := ATTACKS.get(fighter.stance):
        share = min((age / attack.lands) ** 2, 1.4 * (attack.ends - age) / (attack.ends - attack.lands))
    rest = joints(AIRBORNE if fighter.y else POSES[Stance.FREE])
    goal = rest if fighter.stance is Stance.FREE else joints(POSES[fighter.stance])
    pose = [a.lerp(b, pygame.math.clamp(share, 0, 1)) for a, b in zip(rest, goal, strict=True)]
    if fighter.stance is Stance.FREE and fighter.vx and not fighter.y:
        for joint, swing in zip(pose[6:], (12, 22, -12, -22), strict=True):
            joint.x += swing * math.sin(x / 16)
    hip, neck, *limbs = (Vector2(x + joint.x * fighter.facing, GROUND - y - joint.y) for joint in pose)
    colour = mix(colour_of(fighter.colour), WHITE, 1 - age / 6 if fighter.stance is Stance.HURT else 0)
    pygame.draw.ellipse(field, NIGHT, Rect(x - 52, GROUND - 8, 104, 18).inflate(-y / 4, -y / 24))

    def limb(root: Vector2, first: int, shade: pygame.Color, radius: int) -> None:
        paint.stroke(field, shade, root, limbs[first], radius + 1)
        paint.stroke(field, shade, limbs[first], limbs[first + 1], radius)

    far = mix(colour, NIGHT, 0.35)
    limb(neck, 0, far, 7)
    limb(hip, 4, far, 9)
    paint.disc(field, mix(far, WHITE, 0.4), limbs[1], 11)
    paint.stroke(field, colour, hip, neck, 15)
    paint.disc(field, colour, neck + (neck - hip).normalize() * 32, 19)
    limb(hip, 6, colour, 9)
    limb(neck, 2, colour, 7)
    paint.disc(field, WHITE, limbs[3], 11)


def paint_stage() -> Surface:
    stage = Surface((WIDTH, HEIGHT))
    for y in range(GROUND):
        pygame.draw.line(stage, mix(NIGHT, "#5b2a63", y / GROUND), (0, y), (WIDTH, y))
    paint.disc(stage, "#7f4591", (WIDTH / 2, 310), 150)
    for colour, top, swell, pace in (("#33204d", 350, 45, 90), ("#1f1a3a", 410, 25, 55)):
        ridge = [(x, top + swell * math.sin(x / pace) * math.cos(x / 170)) for x in range(0, WIDTH + 1, 40)]
        paint.polygon(stage, colour, [*ridge, (WIDTH, GROUND), (0, GROUND)])
    horizon = GROUND - 24
    stage.fill(paint.FLOOR, (0, horizon, WIDTH, HEIGHT))
    for x in range(0, WIDTH + 1, 60):
        pygame.draw.aaline(stage, RULE, (x, horizon), (2 * x - WIDTH / 2, HEIGHT))
    for depth in (0, 18, 46, 88):
        pygame.draw.line(stage, RULE, (0, horizon + depth), (WIDTH, horizon + depth))
    return stage
