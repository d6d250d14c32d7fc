"""Admission: who may join a match, and the invites and secrets with which they prove it."""

from tickwire.lobby.codes import looks_like_code, parse_seat, seat_text
from tickwire.lobby.door import Applicant, Door
from tickwire.lobby.invite import Invite, Meeting
from tickwire.lobby.keys import MatchKeys
from tickwire.lobby.knock import Knock, Target
from tickwire.lobby.messages import Identity, Listing, clean_name, mismatch

__all__ = [
    "Applicant",
    "Door",
    "Identity",
    "Invite",
    "Knock",
    "Listing",
    "MatchKeys",
    "Meeting",
    "Target",
    "clean_name",
    "looks_like_code",
    "mismatch",
    "parse_seat",
    "seat_text",
]
