"""What msgspec may raise on bytes that tickwire did not write."""

import msgspec

# Besides its own error, and depending on its release: bad UTF-8, a map keyed by a map, or endless nesting.
DECODE_ERRORS = (msgspec.DecodeError, ValueError, TypeError, OverflowError, RecursionError)
