"""A capture and a restore in one, for rollback. The writer's tokens go straight to the reader, with no bytes between.

Every mutable object of the copy is new, as after a restore. To mend an older copy in place would be quicker, but a
cache outside the state that is keyed by the game's objects would then keep answers from ticks that were undone.
"""

from typing import Any

from tickwire.base.errors import StateError
from tickwire.state import reader, writer
from tickwire.state.columns import CollectorPaused, Column
from tickwire.state.limits import MAX_VALUES


def copy(obj: Any, Game: type) -> Any:  # noqa: N803
    """What `restore(capture(obj), Game)` gives, but that it may share strings and numbers with `obj`."""
    with CollectorPaused():
        try:
            return reader.finish(_Reader(_Writer(type(obj)).write(obj), reader.scope_for(Game), None, None))
        except StateError as error:
            failure = error
    writer.require_allowed(obj)
    raise failure


class _Writer(writer.Writer):
    is_copy = True

    def _encode(self, scalars: Column) -> None:
        self.tokens.append(scalars)


class _Reader(reader.Reader):
    is_copy = True

    def _open(self, written: Any) -> tuple[Any, Any, int]:
        return list(written.names), written.tokens, MAX_VALUES
