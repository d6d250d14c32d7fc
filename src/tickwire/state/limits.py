"""How large a state may be. Capture and restore hold the same limits, so what is captured can be restored."""

# About a million units of ten fields; a capture of that size takes many ticks' worth of time.
MAX_STATE_BYTES = 64 * 1024 * 1024
# Each value costs at least one byte of a capture, which bounds what a small one expands to. This bounds a
# large one, and stops immutable values that share their parts from being written out without end.
MAX_VALUES = 16_000_000
# Mutable objects and containers. An empty one takes hundreds of bytes in memory and two in a capture.
MAX_OBJECTS = 2_000_000
# Nesting within one dict key or set member. CPython hashes tuples by recursion, with no guard of its own.
MAX_KEY_DEPTH = 100
# Distinct classes, attribute layouts, functions and assets in one capture.
MAX_NAMES = 100_000
# What a file records of the game's classes. One class takes about 150.
MAX_DEFINITION_CHARS = 4_000_000
