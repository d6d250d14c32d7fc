"""The arguments that `host`, `join`, `serve` and `connect` have in common."""

import inspect

from tickwire.base.arguments import flag, optional_text, seconds, whole_number
from tickwire.base.errors import ArgumentError
from tickwire.lobby import Keyring, MatchKeys
from tickwire.lobby.tickets import MAX_TICKET_BYTES, Admit
from tickwire.net import Medium, RealMedium
from tickwire.transport import Entropy

# Ten times what any display shows, for tests and benchmarks that play faster than people do.
MAX_TICK_RATE = 2000
MIN_ABSENT_AFTER_SECONDS = 0.5


def medium_of(network: Medium | None) -> Medium:
    if network is None:
        return RealMedium()
    if isinstance(network, type) or not hasattr(network, "claim"):
        raise ArgumentError(f"network= takes a tw.testing.Network() or None, not {network!r}")
    return network


def choose_seed(seed: int | None, entropy: Entropy) -> int:
    if seed is None:
        return int.from_bytes(entropy(6))
    return whole_number("seed", seed, -(2**63), 2**64 - 1)


def absence_seconds(absent_after: object) -> float | None:
    if absent_after is not None and seconds("absent_after", absent_after) < MIN_ABSENT_AFTER_SECONDS:
        raise ArgumentError(
            f"absent_after= must be {MIN_ABSENT_AFTER_SECONDS} seconds or more, "
            "since even a sound link is silent for half that long"
        )
    return None if absent_after is None else seconds("absent_after", absent_after)


def checked_password(password: object) -> str | None:
    if password == "":
        raise ArgumentError("password= is empty, which would keep nobody out. Give one, or leave it out.")
    return optional_text("password", password)


def checked_listed(listed: object, relay: object) -> bool:
    if flag("listed", listed) and relay is None:
        raise ArgumentError(
            "listed=True puts the match on a relay's list, so it needs relay= as well. For the list of the local "
            "network, pass advertise=True."
        )
    return bool(listed)


def checked_ticket(ticket: object) -> str | None:
    """A ticket is a secret, so no message repeats it."""
    text = optional_text("ticket", ticket)
    try:
        size = len((text or "").encode())
    except UnicodeError:
        raise ArgumentError("ticket= is not valid text. Encode bytes with base64 first.") from None
    if size > MAX_TICKET_BYTES:
        raise ArgumentError(f"ticket= takes {size:,} bytes, over the limit of {MAX_TICKET_BYTES:,}")
    return text


def _can_admit(admit: object) -> bool:
    if not callable(admit) or inspect.iscoroutinefunction(admit):
        return False
    try:
        # A decorator may supply arguments of the function that it wraps.
        inspect.signature(admit, follow_wrapped=False).bind("name", "ticket")
    except TypeError:
        return False
    except ValueError:  # A function written in C may have no signature.
        pass
    return True


def host_keyring(
    keys: MatchKeys,
    password: object,
    public: object,
    admit: Admit | None = None,
    *,
    listed: bool = False,
    was_locked: bool = False,
) -> Keyring:
    """`was_locked` is true of a save whose match had a password."""
    if admit is not None and not _can_admit(admit):
        raise ArgumentError(f"admit= takes a plain function of a name and a ticket, or None, not {admit!r}")
    screened = admit is not None
    password, public = checked_password(password), flag("public", public) or listed or screened
    if public and was_locked and password is None:
        raise ArgumentError(
            "the saved match had a password, so it cannot be public, as listed= and admit= make it too. "
            "Pass password= as well."
        )
    return Keyring(keys, password, was_locked or password is not None, public, screened, admit)
