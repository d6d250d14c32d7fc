"""A checksum that a snapshot server and its client can each work out alone."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import tickwire as tw
from tickwire.snapshot.fields import style_of


def frame_checksum(entities: Mapping[int, Any]) -> str:
    return combined({key: entity_checksum(entity) for key, entity in entities.items()})


def combined(checksums: Mapping[int, int | None]) -> str:
    return f"{tw.checksum(sorted(checksums.items())):016x}"


def entity_checksum(entity: Any) -> int:
    """Floats count as the multiples of their `precision` that travel."""
    pairs = ((getattr(entity, field.name), style_of(field).precision) for field in dataclasses.fields(entity))
    values = [
        round(value / precision) if precision and value is not None else value for value, precision in pairs
    ]
    return tw.checksum([type(entity).__name__, values])
