"""For games made with pygame-ce or pygame. `import tickwire` does not load it."""

from tickwire.pygame.vector import Vector2

__all__ = ["Vector2"]
