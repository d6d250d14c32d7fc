"""Prints each result as lines for people or as one JSON object."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any
from uuid import UUID

from tickwire.base.text import printable
from tickwire.cli.classic.sources import Datagram, Traffic
from tickwire.cli.output import print_json

# For people, longer values and lists of findings are cut. JSON always has everything.
MAX_SHOWN_CHARS = 160
MAX_SHOWN_FINDINGS = 20

Fields = dict[str, Any]


def plain(value: Any) -> Any:
    """`value` in the types of JSON."""
    if isinstance(value, int | str) or value is None:
        return value
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value) if field.repr}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if isinstance(value, UUID) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    return value.hex() if isinstance(value, bytes) else value


def pairs(values: Fields) -> str:
    return " ".join(f"{name}={show(value)}" for name, value in values.items())


def show(value: Any) -> str:
    if isinstance(value, dict):
        return f"({pairs(value)})"
    if isinstance(value, list):
        return f"[{', '.join(map(show, value))}]"
    if isinstance(value, str):
        return f'"{value[:MAX_SHOWN_CHARS]}"' + ("..." if len(value) > MAX_SHOWN_CHARS else "")
    return f"{value:g}" if isinstance(value, float) else str(value)


def first_few(lines: list[str]) -> list[str]:
    hidden = len(lines) - MAX_SHOWN_FINDINGS
    return lines[:MAX_SHOWN_FINDINGS] + ([f"... and {hidden} more; --json lists all"] if hidden > 0 else [])


@dataclass(frozen=True)
class Printer:
    as_json: bool

    def emit(self, values: Fields, lines: list[str]) -> None:
        if self.as_json:
            print_json(values)
        else:
            print("\n".join(map(printable, lines)))

    def datagram(self, datagram: Datagram, values: Fields, lines: list[str]) -> None:
        udp = datagram.udp
        origin = {datagram.unit: datagram.number, "seconds": datagram.seconds, "bytes": len(udp.data)}
        title = [
            f"{datagram.unit} {datagram.number}",
            "" if datagram.seconds is None else f"{datagram.seconds:.3f} s",
            f"{udp.source} > {udp.destination}" if udp.source else "",
            f"{len(udp.data)} bytes",
        ]
        self.emit(
            {"kind": "datagram", **origin, "from": udp.source, "to": udp.destination, **values},
            ["  ".join(filter(None, title)), *(f"  {line}" for line in lines)],
        )

    def summary(self, traffic: Traffic, values: Fields, lines: list[str]) -> None:
        skipped = ", ".join(f"{count} {reason}" for reason, count in traffic.skipped.most_common())
        self.emit(
            {"kind": "summary", **values, "skipped": dict(traffic.skipped), "notes": traffic.notes},
            ["", *lines, *([f"Skipped: {skipped}."] if skipped else []), *traffic.notes],
        )
