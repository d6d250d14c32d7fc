"""Admission: who may join a match, and the invites and secrets with which they prove it."""

from tickwire.lobby.admission import Admission, JoinRequest
from tickwire.lobby.codes import looks_like_code, parse_seat, seat_text
from tickwire.lobby.invite import Invite, RelayRoom
from tickwire.lobby.join import JoinAttempt, PendingTarget, Target
from tickwire.lobby.keys import Keyring, MatchKeys
from tickwire.lobby.messages import Listing, clean_name
from tickwire.lobby.seats import RefusalError, Seat, SeatTable
