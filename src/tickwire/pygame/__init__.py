"""The kit: the program around a pygame game, and its parts. `import tickwire` does not load it."""

from tickwire.pygame.app import App, run
from tickwire.pygame.assets import font, image, sound
from tickwire.pygame.link import Link
from tickwire.pygame.menu import Menu
from tickwire.pygame.overlay import Overlay
from tickwire.pygame.smoothing import Smoother
from tickwire.pygame.vector import Vector2

__all__ = ["App", "Link", "Menu", "Overlay", "Smoother", "Vector2", "font", "image", "run", "sound"]
