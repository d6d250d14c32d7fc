"""Codes as people type them."""

import pytest

import tickwire as tw
from tickwire.lobby.short_codes import ALPHABET, CodeKey, code_of, find_code
from tickwire.session.destination import Code, read_destination


@pytest.mark.parametrize(
    "typed",
    [
        "K7QM-4WXD",
        "k7qm4wxd",
        " k7qm 4wxd\r\n",
        "K 7 Q M 4 W X D",
        "K7-QM-4W-XD",
        "K7QM - 4WXD",
        "K7QM_4WXD",
        "K7QM.4WXD",
        "K7QM\u20134WXD",
        "K7QM\u00a04WXD",
        "\ufeffK7QM\u200b-4W\u00adXD",
        "\uff2b\uff17\uff31\uff2d\u30fc\uff14\uff37\uff38\uff24",
        "\u043a7Q\u041c-4W\u0425D",
        "K7QM-4W\u00d7D",
        "\u201cK7QM-4WXD\u201d.",
        "**`k7qm-4wxd`**",
        "Code: k7qm 4wxd",
        "room code:K7QM4WXD",
        "come play with K7QM 4WXD tonight!",
        "join last-ever game, k7qm-4wxd, everyone",
        "MY CODE K7QM 4WXD",
        "K7QM-4WXD on relay.example.org:7778",
        "K7QM-4WXD\nK7QM-4WXD",
        "kilo seven quebec mike dash four whiskey x-ray delta",
        "kilo 7 quebec mike 4 whiskey x ray delta",
        "K seven Q M, four W X D",
    ],
)
def test_a_code_is_read_however_it_is_typed(typed):
    assert read_destination(typed, 7777, has_relay=True) == Code("K7QM-4WXD")


def test_look_alikes_read_as_the_character_that_codes_have():
    assert find_code("OoIi-lLZz") == "0011-1122"
    assert find_code("SsBb-UuVv") == "5588-VVVV"
    assert find_code("ECHO-NINE") == "ECH0-N1NE"


@pytest.mark.parametrize(
    "typed", ["", "K7QM-4WX", "K7QM-4WXDD", "K7QM-4WXD-7", "K7QM-4WX\u00e9", "x" * 9 + " " * 2000]
)
def test_what_is_not_a_code_is_told_so(typed):
    with pytest.raises(tw.Error, match="eight letters and digits"):
        read_destination(typed, 7777, has_relay=True)


def test_two_codes_are_not_chosen_between():
    with pytest.raises(tw.Error, match="only the one you mean"):
        read_destination("K7QM-4WXD or K7QM-4WXE", 7777, has_relay=True)


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        ("10.0.0.12:80", ("10.0.0.12", 80)),
        ("10.20.30.40", ("10.20.30.40", 7777)),
        ("DESK-PC01:80", ("DESK-PC01", 80)),
        ("play-2024.example.org", ("play-2024.example.org", 7777)),
        ("attic.lan", ("attic.lan", 7777)),
        ("[fd00:1234::5678]:80", ("fd00:1234::5678", 80)),
        ("fd00:1234::5678", ("fd00:1234::5678", 7777)),
        ("JOIN HERE 192.0.2.7:80", ("192.0.2.7", 80)),
        ("localhost", ("localhost", 7777)),
    ],
)
def test_an_address_stays_one_beside_a_relay(typed, address):
    assert read_destination(typed, 7777, has_relay=True) == address


def test_without_a_relay_a_name_of_eight_characters_is_a_name():
    assert read_destination("DESK-PC01", 7777, has_relay=False) == ("DESK-PC01", 7777)


def test_codes_use_the_whole_alphabet_in_every_place():
    codes = [code_of(bytes(16), bytes(16), number.to_bytes(16)) for number in range(500)]
    assert [set(column) for column in zip(*codes, strict=True)] == [
        *[set(ALPHABET)] * 4,
        {"-"},
        *[set(ALPHABET)] * 4,
    ]
    assert all(find_code(code.lower()) == code for code in codes)


def test_one_who_knows_a_code_cannot_seal_another_invite_under_it():
    room, fingerprint, token = b"r" * 16, b"f" * 16, b"t" * 16
    key = CodeKey(code_of(room, fingerprint, token))
    assert key.open(room, key.seal(room, fingerprint, token)) == (fingerprint, token)
    assert key.open(room, key.seal(room, b"x" * 16, token)) is None
    assert key.open(b"x" * 16, key.seal(room, fingerprint, token)) is None
