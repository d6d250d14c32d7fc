"""What the operator of a relay may choose."""

from dataclasses import dataclass

DEFAULT_PORT = 7778


@dataclass(frozen=True)
class Limits:
    """The defaults suit a public relay on one core. `rate` is datagrams a second in one room."""

    rooms: int = 4096
    peers: int = 16384
    room_peers: int = 512
    # A campus or a mobile carrier puts many players behind one address.
    address_rooms: int = 256
    address_peers: int = 1024
    # Twice what 32 players send at 60 updates a second.
    rate: int = 8000
    idle_seconds: int = 60
