"""A game's own check of who comes in: `admit=` on the host, and `ticket=` on the joiner."""

import logging
import math
from collections.abc import Callable

from tickwire.base.errors import EndReason, Error
from tickwire.lobby.messages import clean_name
from tickwire.lobby.seats import RefusalError
from tickwire.transport import Connection, TokenBucket

Admit = Callable[[str, str | None], str]

# Room for a signed token with a chain of certificates.
MAX_TICKET_BYTES = 4096
# Any stranger can make a faulty `admit` raise, and must not fill the log that way.
MAX_LOGGED_FAULTS_AT_ONCE = 10
MAX_LOGGED_FAULTS_PER_SECOND = 0.1

_log = logging.getLogger("tickwire")


class TicketCheck:
    """Without `admit`, as on a host that has taken over, it lets in only those whom the match knows."""

    def __init__(self, admit: Admit | None) -> None:
        self._admit = admit
        self._passed: dict[bytes, tuple[Connection, str]] = {}
        self._faults = TokenBucket(MAX_LOGGED_FAULTS_PER_SECOND, MAX_LOGGED_FAULTS_AT_ONCE, -math.inf)

    def name_of(
        self, connection: Connection, name: str, ticket: str | None, *, is_known: bool, now: float
    ) -> str:
        """The name to seat the joiner under, or "" for the one that its seat has. Raises RefusalError.

        A ticket may have expired by the time that a player dials again, so a seat needs none. It then cannot
        choose its name.
        """
        self._passed = {key: passed for key, passed in self._passed.items() if _may_dial_again(passed[0])}
        key = connection.remote_key
        if self._admit and (ticket is not None or not (is_known or key in self._passed)):
            name = self._ask(self._admit, name, ticket, now)
        elif key in self._passed:
            name = self._passed[key][1]
        elif is_known:
            return ""
        else:
            raise RefusalError(
                EndReason.refused,
                "the host that checked tickets has left, so this match takes only players who have a seat.",
            )
        self._passed[key] = connection, name
        return name

    def _ask(self, admit: Admit, name: str, ticket: str | None, now: float) -> str:
        try:
            seated: object = admit(name, ticket)
            if not isinstance(seated, str):
                raise TypeError(f"admit must return the player's name as text, not {type(seated).__name__}")
        except Error as error:
            raise RefusalError(EndReason.refused, str(error) or "the host refused this player.") from None
        except Exception:
            if self._faults.take(now):
                _log.exception(
                    "admit= failed, so a player was refused. Raise tw.Error to refuse one on purpose."
                )
            # What it raised may hold what players must not see.
            raise RefusalError(
                EndReason.refused, "the host could not check this player. Try again later."
            ) from None
        return clean_name(seated)


def _may_dial_again(connection: Connection) -> bool:
    """A peer that has lost its link does so by itself, and may have no seat: a spectator, or one who has just come."""
    closure = connection.closure
    return closure is None or (
        closure.reason is EndReason.timeout and connection.silence < 2 * connection.timeout
    )
