"""Replays, captures and reports can be shared: they hold no secret, no address and no folder of their machine."""

import base64
import io
import ipaddress
import struct
import zlib
from pathlib import Path

import msgspec
import pytest

import tickwire as tw
from tests.match.games import Say
from tests.match.table import Table
from tests.relay.rig import virtual_relay

PASSWORD, RELAY_TOKEN = "quince marmalade", "seven brass lanterns"
# Long enough that no run of bytes matches by chance, and no longer than the shortest secret, a grant.
WINDOW_BYTES = 8


def body_of(code):
    """The bytes behind the text of an invite or a seat."""
    digits = code.partition("_")[2]
    return base64.b32decode(digits + "=" * (-len(digits) % 8), casefold=True)


def spellings(secret):
    """Any part of a binary secret gives it away, so there is no need to know where its fields lie."""
    windows = [secret[at : at + WINDOW_BYTES] for at in range(len(secret) - WINDOW_BYTES + 1)]
    return windows + [window.hex().encode() for window in windows]


def unpacked(file):
    """A report or a save: a line, and a zlib stream."""
    return zlib.decompress(file.partition(b"\n")[2])


def keys_in(save):
    """Whatever in a save has the size of a key, wherever it lies, apart from what describes the game."""

    def walk(value):
        if isinstance(value, dict | list):
            return [
                key for item in (value.values() if isinstance(value, dict) else value) for key in walk(item)
            ]
        return [value] if isinstance(value, bytes) and len(value) >= 16 else []

    fields = msgspec.msgpack.decode(unpacked(save))
    return walk([fields[name] for name in fields if name not in ("checkpoint", "declarations")])


def unpacked_replay(data):
    """As replay/blocks.py describes the format."""
    file, records = io.BytesIO(data), b""
    file.readline()
    while head := file.read(6):
        (length,) = struct.unpack("<I2x", head)
        inflater = zlib.decompressobj(-zlib.MAX_WBITS, zdict=records[-32768:])
        records += inflater.decompress(file.read(length))
        file.read(4)
    return records


class Evening:
    """A match with a password, a late joiner, a spectator, a desync and a new host. Every machine records it."""

    def __init__(self, folder, *, relayed, sync, careless=False):
        table, ips = Table(), set()
        table.net.tap(lambda _, source, destination: ips.update((source[0], destination[0])))
        relay = virtual_relay(table.net, token=RELAY_TOKEN)

        def play(seconds):
            table.run(seconds, relay.update)

        host = table.host(
            players=2,
            max_players=3,
            spectators=1,
            password=PASSWORD,
            relay=f"{RELAY_TOKEN}@{relay.name}" if relayed else None,
            sync=sync,
            check=tw.SyncCheck(every=1, report_dir=folder),
            record=folder / "host.replay",
        )
        guest = table.join(host.invite, record=folder / "guest.replay")
        play(2)
        late = table.join(
            host.invite if relayed else host.address, password=PASSWORD, record=folder / "late.replay"
        )
        table.join(host.invite, spectate=True, record=folder / "spectator.replay")
        play(3)
        seats, invites = [each.seat for each in (host, guest, late)], [host.invite]
        keys = keys_in(host.save())
        if careless:
            binary = body_of(invites[0]) + body_of(seats[1]) + ipaddress.ip_address(host.address[0]).packed
            guest.send(
                Say(f"{PASSWORD} {RELAY_TOKEN} {invites[0]} {seats[1]} {folder} {keys[0].hex()}", binary)
            )
            guest.send(Say(host.address[0]))
            late.game.hp = PASSWORD
            play(4)
        table.faults[late] = frozenset({"skips hits"})
        guest.send(Say("hit"))
        play(4)
        host.close()
        play(3)
        invites.append(guest.invite)
        assert all(table.events(guest, kind) for kind in (tw.Desync, tw.Repaired, tw.HostChanged))
        for session in table.sessions:
            session.close()

        reports = [bytes(event.report) for each in table.sessions for event in table.events(each, tw.Desync)]
        reports += [path.read_bytes() for path in folder.glob("*.report")]
        self.contents = {
            "replay": [unpacked_replay(path.read_bytes()) for path in folder.glob("*.replay")],
            "capture": [tw.capture(session.game) for session in table.sessions],
            "report": [unpacked(report) for report in reports],
        }
        self.secrets = {
            "password": [PASSWORD.encode()],
            "relay token": [RELAY_TOKEN.encode()],
            # With the token, the host's fingerprint, and on a relay the room, the grant and the host's id.
            "invite": [part for text in invites for part in (text.encode(), *spellings(body_of(text)))],
            "host key": [part for key in keys for part in spellings(key)],
            "seat": [part for text in seats for part in (text.encode(), *spellings(body_of(text)))],
            "address": [b".relay.invalid", *(ip.encode() for ip in ips)],
            "packed address": [ipaddress.ip_address(ip).packed for ip in ips],
            "folder": [str(path).encode() for path in (folder, Path(__file__).parent)],
        }

    def leaks(self, kind):
        return {
            name
            for name, needles in self.secrets.items()
            if any(needle in content for needle in needles for content in self.contents[kind])
        }


@pytest.mark.parametrize("relayed", [False, True])
@pytest.mark.parametrize("sync", [tw.Lockstep(), tw.Rollback()])
def test_replays_captures_and_reports_hold_no_secret_or_address(tmp_path, relayed, sync):
    evening = Evening(tmp_path, relayed=relayed, sync=sync)
    assert [b"hit" in content for content in evening.contents["replay"]] == [True] * 4
    assert any(b"games.py" in content for content in evening.contents["report"])
    assert {kind: evening.leaks(kind) for kind in evening.contents} == {
        kind: set() for kind in evening.contents
    }


def test_the_search_finds_what_a_careless_game_sends_and_keeps(tmp_path):
    evening = Evening(tmp_path, relayed=False, sync=tw.Lockstep(), careless=True)
    assert evening.leaks("replay") == set(evening.secrets)
    assert evening.leaks("capture") == set(evening.secrets) - {"packed address"}
    assert "password" in evening.leaks("report")
