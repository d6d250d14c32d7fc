"""A switch that makes this one process run a faulty line of the rules, to show a desync.

It lives outside the game object, so other machines never see it. Real games should have nothing like it.
"""

# Empty until a fault is planted. `tickwire check` would try other values for a plain variable, and so plant one.
_faulty_ticks: set[int | None] = set()


def plant(tick: int | None) -> None:
    """The fault is tied to a tick, so that a rollback or a re-run of that tick meets it again."""
    _faulty_ticks.clear()
    _faulty_ticks.add(tick)


def is_due(tick: int) -> bool:
    return tick in _faulty_ticks
