"""What a server writes to its log. Each entry is one line, or an indented traceback, whatever players have typed."""

import logging
import traceback
from collections.abc import Iterable

from tickwire.base.text import printable
from tickwire.model.events import Chat, Ended, Event, PlayerAbsent, PlayerBack, PlayerJoined, PlayerLeft

log = logging.getLogger("tickwire.serve")


class PlainFormatter(logging.Formatter):
    """A name or a command may be in any message, the game's own included, and must not pass for another entry."""

    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        line = f"{self.formatTime(record)} {record.levelname} {printable(record.getMessage())}"
        error = record.exc_info[1] if record.exc_info else None
        details = "".join(traceback.format_exception(error)).rstrip().split("\n") if error else ()
        return "\n    ".join([line, *map(printable, details)])


def log_events(events: Iterable[Event], prefix: str = "") -> None:
    for event in events:
        match event:
            case PlayerJoined(player, name):
                log.info("%splayer %d joined as %r", prefix, player, name)
            case PlayerLeft(player, reason):
                log.info("%splayer %d left (%s)", prefix, player, reason)
            case PlayerAbsent(player):
                log.debug("%splayer %d is absent", prefix, player)
            case PlayerBack(player):
                log.debug("%splayer %d is back", prefix, player)
            case Chat(_, name, text):
                log.debug("%s%r says %r", prefix, name, text)
            case Ended(reason, message):
                log.info("%sended (%s): %s", prefix, reason, message)
