"""What `tickwire.pygame.Vector2` costs beside pygame's own, in the same code.

A movement step: each of 500 bodies steers towards a target at a limited speed, moves, bounces off a floor, and
checks whether it has arrived. A turning step adds a rotation by an angle that is not a right one, for which
tickwire works out the sine and cosine in Python. The loop's own time counts on both sides.
"""

import random
from functools import partial
from importlib.util import find_spec

from bench.figures import Figure, Skipped, best_seconds

BODIES, DT, TOP_SPEED = 500, 1 / 30, 120.0


class Body:
    def __init__(self, vector, chance):
        self.position, self.velocity, self.target = (
            vector(chance.uniform(-400, 400), chance.uniform(-400, 400)) for _ in range(3)
        )
        self.has_arrived = False


def move(bodies):
    for body in bodies:
        body.velocity += (body.target - body.position).normalize() * (300 * DT)
        if body.velocity.length() > TOP_SPEED:
            body.velocity.scale_to_length(TOP_SPEED)
        body.position += body.velocity * DT
        if body.position.y > 380 and body.velocity.y > 0:
            body.velocity = body.velocity.reflect((0, -1))
        body.has_arrived = body.position.distance_to(body.target) < 5


def turn_and_move(bodies):
    for body in bodies:
        body.velocity.rotate_ip(3.5)
    move(bodies)


def measure():
    if not find_spec("pygame"):
        yield Skipped("Vectors", "pygame-ce is not installed")
        return
    import pygame

    from tickwire.pygame import Vector2

    for name, step, target in (("A movement step", move, 4), ("The same, with a turn", turn_and_move, None)):
        crowds = [
            [Body(vector, random.Random(n)) for n in range(BODIES)] for vector in (Vector2, pygame.Vector2)
        ]
        ours, theirs = best_seconds(*(partial(step, crowd) for crowd in crowds), rounds=200)
        note = f"{ours / BODIES * 1e6:.2f} us against {theirs / BODIES * 1e6:.2f} us"
        yield Figure(name, ours / theirs, "x pygame.Vector2", at_most=target, note=note)
