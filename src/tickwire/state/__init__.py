"""One exact encoding of object graphs, which serves checksums, diffs, rollback, transfers and saves.

What the state may hold:

- Values: `None`, `bool`, `int` of any size, `float`, `complex`, `str`, `bytes`, `range`, `Fraction`, `Decimal`, enums
  and flags.
- Containers: `list`, `tuple`, named tuples, `dict`, `OrderedDict`, `defaultdict`, `Counter`, `deque`, `set`,
  `frozenset`, `tw.OrderedSet`, `bytearray`, `array`, `SimpleNamespace`, `MappingProxyType`, and subclasses with
  attributes of their own.
- Objects: Plain classes and dataclasses, with or without `__slots__`, shared, in cycles or in chains of any length.
- Generators: `tw.Random`, `random.Random`, NumPy's `Generator` and `RandomState`.
- Code, by name: Classes, functions defined at the top of a module, bound methods, `functools.partial`.
- NumPy: Arrays and scalars.
- pygame: See `pygame_types`.

These are state: a value's type, the sign of zero, the order of a dict, the order in which an object got its
attributes, and which mutable objects are shared. These are not: the identity of immutable values, the sign and payload
of a NaN, the order of a `set`, the attributes of enum members, and an array's byte order, strides and flags. A frozen
dataclass is a value, unless it is declared with `eq=False`.
"""

from tickwire.state.assets import asset
from tickwire.state.copying import copy
from tickwire.state.declarations import local, register
from tickwire.state.diff import Difference, diff
from tickwire.state.envelope import digest
from tickwire.state.follow import follow
from tickwire.state.libraries import libraries_of
from tickwire.state.limits import MAX_STATE_BYTES
from tickwire.state.paths import ABSENT, Step
from tickwire.state.reader import require_restorable, restore
from tickwire.state.writer import capture, checksum
