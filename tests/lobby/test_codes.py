import base64
import zlib
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tickwire.base.errors import ArgumentError, FormatError
from tickwire.lobby import Invite, RelayRoom, codes, parse_seat, seat_text
from tickwire.net.virtual import Network
from tickwire.session.io import SessionIO
from tickwire.transport import KeyPair

SAMPLES = Path(__file__).parent / "samples"
DIRECT = Invite(bytes(range(16)), bytes(range(16, 32)), (("192.0.2.7", 7777), ("2001:db8::7", 7777)))
RELAYS = ((("relay.example.org", 7778), b"grant #1"), (("192.0.2.8", 7778), b"grant #2"))
RELAYED = Invite(
    DIRECT.fingerprint, DIRECT.token, relay_room=RelayRoom(bytes(range(32, 48)), RELAYS, b"the host")
)
TEXT = DIRECT.text()


def test_the_stored_samples_still_open():
    assert Invite.parse((SAMPLES / "invite-1-direct.txt").read_text()) == DIRECT
    assert Invite.parse((SAMPLES / "invite-1-relayed.txt").read_text()) == RELAYED
    assert parse_seat((SAMPLES / "seat-1.txt").read_text()).secret == bytes(range(32))


@pytest.mark.parametrize(
    "pasted",
    [
        f"  {TEXT}\r\n",
        f'"{TEXT}"',
        f"\u201c{TEXT}\u201d.",
        f"`{TEXT}`",
        f"<{TEXT}>",
        f"{TEXT[:40]}\n {TEXT[40:]}",
        f"{TEXT[:2]}\u200b{TEXT[2:]}",
        f"\ufeff{TEXT.upper()}",
    ],
)
def test_what_pasting_does_to_an_invite_is_undone(pasted):
    _, target = SessionIO.dialling(Network(), pasted)
    assert (target.addresses, target.token) == (DIRECT.addresses, DIRECT.token)


def test_every_typo_is_named_as_one():
    places = range(len(TEXT))
    typos = [TEXT[:at] + char + TEXT[at + 1 :] for at in places for char in ("", "a", "2", "0", "é", "-")]
    typos += [TEXT[:at] + TEXT[at + 1] + TEXT[at] + TEXT[at + 2 :] for at in places[:-1]]
    typos += [TEXT[:at] for at in places[4:]]
    for typo in set(typos) - {TEXT}:
        with pytest.raises(FormatError, match="typo"):
            SessionIO.dialling(Network(), typo)


def test_a_code_of_the_wrong_kind_or_a_later_version_says_so():
    with pytest.raises(ArgumentError, match="is a seat secret, where an invite"):
        SessionIO.dialling(Network(), seat_text(KeyPair(bytes(32))))
    with pytest.raises(ArgumentError, match="is an invite, where a seat"):
        parse_seat(TEXT)
    body = codes.decode_code("tw", TEXT)
    newer = "tw2_" + base64.b32encode(body + zlib.crc32(b"tw2_" + body).to_bytes(4)).decode().rstrip("=")
    with pytest.raises(FormatError, match="newer release"):
        Invite.parse(newer)


@pytest.mark.parametrize("place", [("../../etc", 1), ("a b", 1), ("host\n", 1), ("", 1), ("192.0.2.7", 0)])
def test_an_invite_holds_only_addresses(place):
    with pytest.raises(FormatError, match="not made by tickwire"):
        Invite.parse(Invite(DIRECT.fingerprint, DIRECT.token, (place,)).text())


@given(st.integers(0, 130), st.binary(max_size=6), st.integers(0, 6))
def test_any_body_with_a_right_checksum_opens_or_is_a_format_error(at, patch, cut):
    body = codes.decode_code("tw", RELAYED.text())
    with suppress(FormatError):
        invite = Invite.parse(codes.encode_code("tw", body[:at] + patch + body[at + cut :]))
        assert len(invite.fingerprint) == len(invite.token) == 16
