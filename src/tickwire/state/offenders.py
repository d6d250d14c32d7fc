"""Gathers what a capture had to refuse into one error, by class and attribute."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from tickwire.base.errors import StateError
from tickwire.base.text import printable
from tickwire.state.paths import Label, RefusalError, owner_of, trace

# One attribute may hold many sorts of thing, and a registered `save` may word each failure differently.
MAX_PROBLEMS_OF_ATTRIBUTE = 5
# Only an object that is used as a dict has more with one problem. The rest are counted.
MAX_ATTRIBUTES_SHOWN = 20

_WIDTH = 100


@dataclass
class _Offender:
    first_path: str
    count: int = 0


class Offenders:
    """Each is an attribute of a class, with one problem. What a container holds counts for its attribute."""

    def __init__(self) -> None:
        self._found: dict[tuple[type | None, str], dict[str, _Offender]] = {}
        self.cause: BaseException | None = None

    def add(self, labels: Sequence[Label], refusal: RefusalError, count: int) -> None:
        """`labels` lead to the column that holds `count` such values."""
        problems = self._found.setdefault(owner_of(labels), {})
        if refusal.problem not in problems and len(problems) < MAX_PROBLEMS_OF_ATTRIBUTE:
            problems[refusal.problem] = _Offender(trace(labels, refusal.index))
            self.cause = self.cause or refusal.__cause__
        if offender := problems.get(refusal.problem):
            offender.count += count

    def include(self, later: "Offenders") -> None:
        """Adds those of a later state. An attribute that is listed already keeps its path and its count."""
        for owner, problems in later._found.items():
            self._found.setdefault(owner, problems)

    def error(self) -> StateError:
        """Its `path` is that of the first offender."""
        (problem, first), *others = (pair for problems in self._found.values() for pair in problems.items())
        if not others and first.count == 1:
            ((owner, name),) = self._found
            # A path such as game.sprites[7].image does not tell which class to edit.
            is_unclear = owner and "[" in first.first_path.rpartition(f".{name}")[0]
            where = (
                printable(f" (the attribute is {owner.__qualname__}.{name})") if owner and is_unclear else ""
            )
            return StateError(first.first_path, problem + where)
        classes: dict[type | None, dict[str, dict[str, _Offender]]] = {}
        for (owner, name), problems in self._found.items():
            for problem, offender in problems.items():
                classes.setdefault(owner, {}).setdefault(problem, {})[name] = offender
        lines = [f"this and more cannot be captured. To change ({len(self._found):,} in all):"]
        for owner, by_problem in classes.items():
            lines += "", printable(f"In class {owner.__qualname__}:" if owner else "In the value itself:")
            for problem, attributes in by_problem.items():
                lines += _listed(attributes)
                lines += textwrap.wrap(problem, _WIDTH, initial_indent=" " * 6, subsequent_indent=" " * 6)
        return StateError(first.first_path, "\n".join(lines))


def _listed(attributes: dict[str, _Offender]) -> list[str]:
    lines = []
    for name, offender in list(attributes.items())[:MAX_ATTRIBUTES_SHOWN]:
        more = f" and {offender.count - 1:,} more" if offender.count > 1 else ""
        lines.append(f"  {f'{name}, ' if name else ''}at {offender.first_path}{more}")
    if len(attributes) > MAX_ATTRIBUTES_SHOWN:
        lines.append(f"  and {len(attributes) - MAX_ATTRIBUTES_SHOWN:,} more attributes")
    return lines
