"""What each machine is told. The tests read the plain messages that reach it."""

from collections import defaultdict

import pytest

import tickwire as tw
from tests.match.internet import ABROAD, at
from tests.relay.rig import virtual_relay
from tickwire.lobby import Invite
from tickwire.transport import Connection

PASSWORD = "plum jam"


@pytest.fixture
def heard(table, monkeypatch):
    """All that each session has received, as one string of bytes."""
    told, receive, update, current = defaultdict(bytes), Connection.receive, table.update, []

    def overheard(connection):
        messages = receive(connection)
        told[current[-1]] += b"".join(messages)
        return messages

    monkeypatch.setattr(Connection, "receive", overheard)
    table.update = lambda session: (current.append(session), update(session))
    return told


@pytest.mark.parametrize("how", ["close", "crash"])
def test_a_spectator_learns_no_token_and_no_address_and_still_follows_a_new_host(table, heard, how):
    ips = ["10.7.7.1", "10.7.7.2", "10.7.7.3"]
    host = table.host(players=4, spectators=2, password=PASSWORD, timeout=2)
    guests = [table.join(host.invite, network=at(table.net, ip)) for ip in ips]
    watcher, _ = (
        table.join(password=PASSWORD, spectate=True, network=at(table.net, ip)) for ip in (ABROAD, "10.7.7.9")
    )
    table.until(lambda: watcher.game)
    host.close() if how == "close" else table.crash(host)
    table.until(lambda: table.events(watcher, tw.HostChanged))
    table.settle(*guests, watcher)
    secrets = [Invite.parse(host.invite).token, *(ip.encode() for ip in [*ips, "10.7.7.9"])]
    assert [secret for secret in secrets if secret in heard[watcher]] == []
    assert all(secret in heard[guests[2]] for secret in secrets)
    assert PASSWORD.encode() not in b"".join(heard.values())


def test_one_who_comes_directly_is_not_shown_to_those_on_the_relay(table, heard):
    relay = virtual_relay(table.net)
    host = table.host(players=4, spectators=1, relay=relay.name)
    relayed = table.join(host.invite)
    direct, neighbour = (
        table.join(host.address, network=at(table.net, ip)) for ip in ("10.7.7.1", "10.7.7.2")
    )
    table.join(host.address, spectate=True, network=at(table.net, "10.7.7.3"))
    table.run(2, relay.update)
    assert all(session.tick for session in (relayed, direct, neighbour))
    assert b"10.7.7." not in heard[relayed]
    assert b"10.7.7.1" in heard[neighbour]
