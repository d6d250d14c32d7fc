"""Values that cannot be sent. A player may have chosen them, so they are logged, and the match goes on.

What clients get in its place:

- A value of the wrong type, an int beyond 64 bits, or a float that is too large for its `precision` or not finite: The
  field's last value, or zero or nothing if it had none.
- An id that is no 64-bit int, or a class that is not in `replicated`: No such entity.
- Over 8 MB of text, bytes, lists and dicts: The values that have grown the most are empty.
"""

import logging
import re
from collections import Counter

from tickwire.base.text import printable

# Of paths that differ only in their ids and indexes. More would let one player fill the log.
MAX_LOGGED_ALIKE = 10

_log = logging.getLogger("tickwire")


class Misfits:
    def __init__(self) -> None:
        self._paths: set[str] = set()
        self._alike: Counter[str] = Counter()

    def report(self, path: str, problem: str, outcome: str, family: str = "") -> None:
        """Paths of one `family` are alike. By default that is the path without its brackets."""
        family = family or re.sub(r"\[.*\]|\(.*\)", "", path)
        if path in self._paths or self._alike[family] >= MAX_LOGGED_ALIKE:
            return
        self._paths.add(path)
        self._alike[family] += 1
        last = " No more like it will be logged." * (self._alike[family] == MAX_LOGGED_ALIKE)
        _log.warning("%s %s. %s.%s", path, printable(problem), outcome, last)
