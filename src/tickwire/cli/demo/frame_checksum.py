"""A checksum that a snapshot server and its client can each work out alone."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import tickwire as tw
from tickwire.snapshot.fields import style_of


def frame_checksum(entities: Mapping[int, Any]) -> str:
    """Floats count as the multiples of their `precision` that travel."""
    rows = [(key, type(entity).__name__, _values(entity)) for key, entity in sorted(entities.items())]
    return f"{tw.checksum(rows):016x}"


def _values(entity: Any) -> list[Any]:
    pairs = ((getattr(entity, field.name), style_of(field).precision) for field in dataclasses.fields(entity))
    return [round(value / precision) if precision else value for value, precision in pairs]
