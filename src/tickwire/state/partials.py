"""`functools.partial`. Two that are alike are still unequal, so a capture must keep which are the same object."""

from functools import partial
from itertools import compress
from typing import Any

from tickwire.state.codec import ColumnReader, ColumnWriter, Form, Reading, TypeCodec, Writing
from tickwire.state.columns import Column
from tickwire.state.paths import SAME
from tickwire.state.references import ReferenceTable
from tickwire.state.values import exactly

# A key of a writer's notes. The first release's checksums had a partial in full at each reference, with no attributes.
AS_FIRST_RELEASE = "partials by value"
# Another, for the set of those that the state holds more than once.
MET_AGAIN = "shared partials"


class Partial(TypeCodec):
    """Partials are numbered apart from other objects, and a column has marks only if one of them is met again."""

    marks_itself = True
    form: Form = "saved"

    def contents(self, value: Any) -> Any:
        function, arguments, keywords = _flattened(value.func, value.args, value.keywords)
        # The rest are what `functools.update_wrapper` copies from the function.
        attributes = tuple(each for each in vars(value).items() if not each[0].startswith("__"))
        return (function, arguments, tuple(keywords.items()), attributes)[: 4 if attributes else 3]

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        if writer.notes.get(AS_FIRST_RELEASE):
            yield [self.contents(each)[:3] for each in column], SAME
            return
        marks, fresh = writer.notes.setdefault(partial, ReferenceTable()).mark(column)
        if len(fresh) < len(column):
            writer.put(marks)
            writer.notes.setdefault(MET_AGAIN, set()).update(compress(column, marks))
        yield list(map(self.contents, fresh)), ("among", marks, 0)

    def create(self, reader: ColumnReader, cls: type, count: int) -> Reading[Column]:
        marks = reader.take_if_listed(count) or [0] * count
        references: Column = reader.notes.setdefault(partial, [None])
        for mark in marks:
            # It is still empty, so that its arguments can point back at it.
            references.append(references[mark] if mark else partial(tuple))
        column = references[-count:]
        fresh = [each for each, mark in zip(column, marks, strict=True) if not mark]
        for each, saved in zip(fresh, (yield len(fresh), ("among", marks, 0)), strict=True):
            function, arguments, keywords, attributes = (*exactly(tuple, saved), ())[:4]
            parts = _flattened(function, exactly(tuple, arguments), _named(keywords))
            reader.reserve(len(parts[1]) + len(parts[2]))
            each.__setstate__((*parts, _named(attributes) or None))
        return [exactly(partial, each) for each in column]


def _flattened(function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, Any, Any]:
    """Python merges a partial into the one around it only if nobody has looked at its attributes."""
    while type(function) is partial:
        arguments, keywords = function.args + arguments, function.keywords | keywords
        function = function.func
    return function, arguments, keywords


def _named(saved: Any) -> dict[str, Any]:
    pairs = [exactly(tuple, pair) for pair in exactly(tuple, saved)]
    return {exactly(str, name): value for name, value in pairs}
