"""The assets and foreign classes that a game has declared."""

from collections.abc import Callable, Mapping
from typing import Any

assets: dict[str, Any] = {}
asset_keys: dict[int, str] = {}
asset_classes: set[type] = set()
# Each is given the name of an asset that is not declared, and the namespace of the game's module. It may declare it.
asset_loaders: list[Callable[[str, Mapping[str, Any]], None]] = []
converters: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {}
