"""A switch that makes this one process run a faulty line of the rules, to show a desync.

It lives outside the game object, so other machines never see it. Real games should have nothing like it.
"""

_faulty_tick: int | None = None


def plant(tick: int | None) -> None:
    """The fault is tied to a tick, so that a rollback or a re-run of that tick meets it again."""
    global _faulty_tick
    _faulty_tick = tick


def is_due(tick: int) -> bool:
    return tick == _faulty_tick
