"""Encrypted connections over datagrams, with no I/O of their own. docs/internals/wire.md is the specification."""

from tickwire.transport.closure import MAX_CLOSE_PAYLOAD_BYTES, Closure
from tickwire.transport.connection import MAX_BULK_BYTES, MAX_MESSAGE_BYTES, Connection
from tickwire.transport.cookie import COOKIE_BYTES, Cookies
from tickwire.transport.datagrams import MAX_DATAGRAM_BYTES, RELAYED_SUFFIX, Address, is_relayed
from tickwire.transport.dialler import HANDSHAKE_TIMEOUT
from tickwire.transport.endpoint import Endpoint
from tickwire.transport.keys import Entropy, KeyPair, fingerprint
from tickwire.transport.timing import Clock, TokenBucket
from tickwire.transport.unreliable import MAX_UNRELIABLE_BYTES
