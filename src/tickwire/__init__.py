"""Multiplayer netcode for Python games.

What is public: the names in `__all__`, `tickwire.math`, `tickwire.testing`, `tickwire.pygame`, `tickwire.classic`
and the command.
"""

from tickwire import math, testing
from tickwire.base.errors import CommandError, EndReason, Error, FormatError, StateError, StepError
from tickwire.desync.report import Desync, Report
from tickwire.match.settings import Lockstep, Rollback, SyncCheck
from tickwire.model.declaration import game
from tickwire.model.events import (
    Chat,
    Effect,
    Ended,
    Event,
    FilesDiffer,
    HostChanged,
    Paused,
    PlayerAbsent,
    PlayerBack,
    PlayerJoined,
    PlayerLeft,
    Rejected,
    Repaired,
    Resumed,
    Stalled,
    Started,
    Unpaused,
)
from tickwire.model.tick import Player, Setup, Tick, current
from tickwire.portable import OrderedSet, Random
from tickwire.replay.playback import Replay
from tickwire.session.client import Client, connect
from tickwire.session.discovery import discover
from tickwire.session.placement import Room
from tickwire.session.playback import Playback
from tickwire.session.server import Server, serve
from tickwire.session.session import Session
from tickwire.session.start import host, join
from tickwire.session.stats import RosterEntry, Stats
from tickwire.snapshot.area import Area
from tickwire.snapshot.fields import field
from tickwire.state import Difference, asset, checksum, diff, local, register
from tickwire.state.stored import capture, restore

__all__ = [
    "Area",
    "Chat",
    "Client",
    "CommandError",
    "Desync",
    "Difference",
    "Effect",
    "EndReason",
    "Ended",
    "Error",
    "Event",
    "FilesDiffer",
    "FormatError",
    "HostChanged",
    "Lockstep",
    "OrderedSet",
    "Paused",
    "Playback",
    "Player",
    "PlayerAbsent",
    "PlayerBack",
    "PlayerJoined",
    "PlayerLeft",
    "Random",
    "Rejected",
    "Repaired",
    "Replay",
    "Report",
    "Resumed",
    "Rollback",
    "Room",
    "RosterEntry",
    "Server",
    "Session",
    "Setup",
    "Stalled",
    "Started",
    "StateError",
    "Stats",
    "StepError",
    "SyncCheck",
    "Tick",
    "Unpaused",
    "asset",
    "capture",
    "checksum",
    "connect",
    "current",
    "diff",
    "discover",
    "field",
    "game",
    "host",
    "join",
    "local",
    "math",
    "register",
    "restore",
    "serve",
    "testing",
]
