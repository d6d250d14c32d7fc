import base64
import textwrap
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
SEAT = seat_text(KeyPair(bytes(range(32))))


def wrapped(code, joint, width=30):
    return joint.join(textwrap.wrap(code, width))


PASTES = {
    "label": "Invite: {}".format,
    "label with no space": "invite={}".format,
    "sentence": "Hi! Use {} and be there at 8, ok?".format,
    "words with no space": "\u62db\u5f85{}\u3067\u3059".format,
    "lost line break": "join us{}see you".format,
    "bold": "**{}**".format,
    "italics": "_{}_".format,
    "spoiler": "||{}||".format,
    "code block": "```text\n{}\n```".format,
    "low quotes": "\u201e{}\u201c!".format,
    "json": '{{"code": "{}", "players": 2}}'.format,
    "link": lambda code: f"[{code[:20]}\u2026](https://example.org/join#{code})",
    "escaped underscore": lambda code: code.replace("_", "\\_"),
    "wrap, then words": lambda code: wrapped(code, "\r\n") + "\r\nsee you there",
    "wrap in the prefix": lambda code: wrapped(code, "\n", 2),
    "hyphenated": lambda code: wrapped(code, "-\n"),
    "quoted mail": lambda code: "On Monday you wrote:\n> > " + wrapped(code, "\n> > ") + "\n> thanks",
    "mail source": lambda code: wrapped(code, "=\r\n"),
    "html mail": lambda code: "<p>" + wrapped(code, "<br>&gt; ") + "</p>",
    "invisible": lambda code: "\u2066" + wrapped(code, "\u200d\u00ad", 7) + "\u2069",
    "twice": "{0}\n\n> {0}".format,
    "long thread": lambda code: "Some earlier words. " * 2000 + code,
    "invite and seat": lambda code: f"{code}\nInvite: {TEXT}\nSeat: {SEAT}",
}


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


@pytest.mark.parametrize("paste", PASTES.values(), ids=PASTES)
def test_an_invite_or_a_seat_is_found_in_what_people_paste(paste):
    _, target = SessionIO.dialling(Network(), paste(TEXT))
    assert (target.addresses, target.token) == (DIRECT.addresses, DIRECT.token)
    assert parse_seat(paste(SEAT)).secret == bytes(range(32))


@given(st.binary(max_size=80), st.text(max_size=30), st.text(max_size=30))
def test_a_code_of_any_length_is_found_between_any_words(body, before, after):
    assert codes.decode_code("tw", before + codes.encode_code("tw", body) + after) == body


@pytest.mark.parametrize(
    ("pasted", "message"),
    [
        (f"Use {TEXT}\n> Use {RELAYED.text()}", "2 different invites. Paste only"),
        (f"Invite: {TEXT[:-9]}\u2026 Read more", "cut short"),
        (f"{SEAT} {TEXT[:50]}", "an invite that is cut short"),
        (wrapped(TEXT[10:], "\n> "), "its start.*is cut off"),
        (TEXT + " " * codes.MAX_PASTE_CHARS, "too much text.*100,000"),
        ("tw2_" * 20_000, "too much text.*64 codes"),
    ],
    ids=range(6),
)
def test_a_paste_that_cannot_be_used_names_the_cause_and_shows_no_secret(pasted, message):
    with pytest.raises(ArgumentError, match=message) as caught:
        SessionIO.dialling(Network(), pasted)
    assert TEXT[12:24] not in str(caught.value)


def test_a_code_that_holds_the_checksum_of_its_own_start_is_read_whole():
    body = b"x" + zlib.crc32(b"tw1_x").to_bytes(4) + b"rest"
    assert codes.decode_code("tw", codes.encode_code("tw", body) + " see you there") == body


def test_two_seats_in_one_paste_are_refused():
    with pytest.raises(ArgumentError, match="2 different seat secrets"):
        parse_seat(f"{SEAT} or {seat_text(KeyPair(bytes(32)))}")


def test_a_long_sentence_round_an_address_is_not_taken_for_an_invite():
    pasted = "Come and play with us tonight if you have the time and the will to lose again at 192.0.2.7:80!"
    assert list(SessionIO.dialling(Network(), pasted)[1].addresses) == [("192.0.2.7", 80)]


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
