"""The assets and foreign classes that a game has declared."""

from collections.abc import Callable
from typing import Any

assets: dict[str, Any] = {}
asset_keys: dict[int, str] = {}
asset_classes: set[type] = set()
converters: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {}
