"""Multiplayer netcode for Python games."""

from importlib import import_module
from typing import Any

_HOMES = {
    "errors": "CommandError EndReason Error FormatError StateError StepError",
    "portable": "OrderedSet Random",
    "state": "Difference asset capture checksum diff local register restore",
    "model.declaration": "game",
    "model.tick": "Player Setup Tick",
    "model.events": "Effect Ended Event HostChanged Paused PlayerJoined PlayerLeft Repaired Resumed "
    "Stalled Started Unpaused",
    "desync.report": "Desync",
    "replay.playback": "Replay",
    "snapshot.fields": "field",
    "match.settings": "Lockstep Rollback SyncCheck",
    "session.peer": "Session",
    "session.start": "host join",
    "session.snapshots": "Client Server connect serve",
    "session.discovery": "discover",
}


def __getattr__(name: str) -> Any:
    if name in ("math", "testing"):
        return import_module(f"tickwire.{name}")
    for home, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"tickwire.{home}"), name)
    raise AttributeError(name)
