"""Sounds wait here until the next frame plays them."""

from collections import deque

import settings

waiting = deque(maxlen=8)


def play(name):
    if settings.sound:
        waiting.append(name)
