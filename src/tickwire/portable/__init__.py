"""Random numbers, maths and sets that give the same bits on every machine."""

from tickwire.portable.ordered_set import OrderedSet
from tickwire.portable.random import Random
