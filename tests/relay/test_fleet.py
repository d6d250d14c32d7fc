"""A real Redis, with the relays and the players on the virtual network."""

import logging
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, closing
from functools import partial

import pytest
import redis

import tickwire as tw
from tests.lobby.parties import Guest, run
from tests.relay.rig import RelayProcess, Tally, free_tcp_port, virtual_relay
from tests.relay.test_tunnel import Match, rooms_on
from tickwire.lobby import Invite, RelayRoom
from tickwire.net.virtual import Network
from tickwire.relay.fleet import RedisDirectory


class Redis:
    def __init__(self, folder):
        self.program = shutil.which("redis-server") or shutil.which("valkey-server")
        if not self.program:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("redis-server is not installed")
        self.folder, self.port = folder, free_tcp_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url)

    def start(self, *flags):
        command = [self.program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", *flags]
        self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def server(tmp_path):
    started = Redis(tmp_path)
    started.start()
    yield started
    started.kill()


@pytest.fixture
def fleet():
    with ExitStack() as stack:

        def build(net, url, count):
            relays = []
            for number in range(count):
                directory = RedisDirectory(url, (f"192.0.2.{number + 1}", 7778))
                stack.callback(directory.close)
                relays.append(virtual_relay(net, f"192.0.2.{number + 1}", directory=directory, token="key"))
                relays[-1].directory = directory
            return relays

        yield build


def eventually(condition, meanwhile=lambda: None):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        meanwhile()
        time.sleep(0.02)


def room_of(match):
    return Invite.parse(match.host.invite).relay_room.id


def test_a_match_given_one_relay_moves_to_a_standby_even_while_redis_is_down(server, fleet, caplog):
    caplog.set_level(logging.INFO, "tickwire.relay")
    net = Network(latency=0.02)
    first, second = relays = fleet(net, server.url, 2)
    match = Match(net, relays, f"key@{first.name}")
    eventually(lambda: first.directory.referrals(room_of(match)) == (second.address,))
    match.run(15)
    assert rooms_on(relays) == [1, 0]
    assert not any(room_of(match).hex().encode() in key for key in server.client.keys("*"))

    caplog.clear()
    server.kill()
    eventually(lambda: first.directory.healthy is second.directory.healthy is False)
    assert "Running matches are untouched" in caplog.text
    match.exchange(0.2)
    relays.remove(first)
    match.exchange(3)
    late = Guest(net, match.host.io.invite(match.host.keys))
    match.players.append(late)
    match.run(3, lambda: late.admitted)

    server.start()
    eventually(lambda: second.directory.healthy)
    assert "Redis is up" in caplog.text
    [key] = server.client.keys("tickwire:room:*")
    assert second.name.encode() in server.client.smembers(key)


def test_a_guest_who_asks_another_relay_is_sent_to_the_one_with_the_room(server, fleet, monkeypatch):
    monkeypatch.setattr("tickwire.relay.fleet.MAX_STANDBYS", 0)
    net = Network(latency=0.02)
    home, asked, bystander = relays = fleet(net, server.url, 3)
    eventually(lambda: home.directory.healthy)
    server.client.zadd("tickwire:relays", {b"\xff": 2**40, "not an address": 2**40, "example.org:1": 2**40})
    match = Match(net, relays, f"key@{home.name}")
    invite = Invite.parse(match.host.invite)
    [(_, grant)] = invite.relay_room.relays
    elsewhere = RelayRoom(invite.relay_room.id, ((asked.address, grant),), invite.relay_room.host)
    guest = Guest(net, Invite(invite.fingerprint, invite.token, relay_room=elsewhere).text())
    match.players.append(guest)
    match.run(0.3)
    eventually(lambda: asked.directory.referrals(elsewhere.id) == (home.address,))
    match.run(3, lambda: guest.admitted)
    assert rooms_on([bystander]) == [0]


def test_a_redis_that_never_answers_holds_nothing_up(fleet):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        net = Network(latency=0.02)
        [relay] = fleet(net, f"redis://127.0.0.1:{mute.getsockname()[1]}", 1)
        connection, _ = mute.accept()
        with connection:
            Match(net, [relay], f"key@{relay.name}").exchange(0.2)
            assert not relay.directory.healthy


def test_the_command_joins_the_fleet_under_its_public_address_and_leaves_it(server):
    with RelayProcess("--redis", server.url, "--public", "192.0.2.8:9000") as relay:
        relay.await_log("Redis is up")
        assert server.client.zrange("tickwire:relays", 0, -1) == [b"192.0.2.8:9000"]
        relay.process.terminate()
        assert relay.process.wait(10) == 0
        assert server.client.zrange("tickwire:relays", 0, -1) == []


def test_a_redis_that_repeats_the_login_does_not_put_the_password_in_the_log(tmp_path):
    server = Redis(tmp_path)
    with ExitStack() as stack:
        server.start("--rename-command", "HELLO", "", "--rename-command", "AUTH", "")
        stack.callback(server.kill)
        while not server.is_listening():
            assert server.process.poll() is None
            time.sleep(0.02)
        with RelayProcess("--redis", server.url.replace("//", "//:hush@")) as relay:
            relay.await_log("unknown command.*\n")
            assert "hush" not in relay.log


@pytest.mark.parametrize("mark", "/?#")
def test_a_password_that_would_pass_for_a_port_is_refused_and_not_shown(mark):
    with pytest.raises(tw.Error, match="%2F") as refusal:
        RedisDirectory(f"redis://127.0.0.1:{free_tcp_port()}{mark}hush=1@127.0.0.1", ("192.0.2.1", 7778))
    assert "hush" not in str(refusal.value)


def test_a_relay_follows_a_failover_to_the_new_primary(fleet, tmp_path):
    """The relay's open connection stays with the old primary. Here a Unix socket's path is the name that moves."""
    name, pair = tmp_path / "name", [Redis(tmp_path), Redis(tmp_path)]
    with ExitStack() as stack:
        for number, each in enumerate(pair):
            each.start("--unixsocket", f"{number}.sock")
            stack.callback(each.kill)
            eventually(each.is_listening)
        name.symlink_to("0.sock")
        [relay] = fleet(Network(), f"unix://{name}", 1)
        eventually(lambda: relay.directory.healthy)
        name.unlink()
        name.symlink_to("1.sock")
        pair[0].client.replicaof("127.0.0.1", pair[1].port)
        eventually(lambda: pair[1].client.zrange("tickwire:relays", 0, -1) == [relay.name.encode()])


def test_a_cluster_is_refused_at_the_start_and_named_if_it_comes_up_later(tmp_path, fleet, caplog):
    node = Redis(tmp_path)
    [early] = fleet(Network(), node.url, 1)
    eventually(lambda: early.directory.healthy is False)
    with ExitStack() as stack:
        node.start("--cluster-enabled", "yes", "--cluster-port", str(free_tcp_port()))
        stack.callback(node.kill)
        eventually(lambda: "Redis Cluster" in caplog.text)
        with pytest.raises(tw.Error, match=r"Redis Cluster.*cluster mode switched off"):
            fleet(Network(), node.url, 1)


def test_a_url_that_asks_for_text_replies_works(server, fleet):
    net = Network(latency=0.02)
    first, second = relays = fleet(net, f"{server.url}?decode_responses=True", 2)
    match = Match(net, relays, f"key@{first.name}")
    eventually(lambda: first.directory.referrals(room_of(match)) == (second.address,))


def in_real_time(net, parties, condition):
    """Redis answers on the real clock, so the virtual one must not run ahead of it."""
    eventually(condition, lambda: run(net, parties, 0.01))


@pytest.mark.parametrize(("opener", "joiner"), [(tw.host, tw.join), (tw.serve, tw.connect)])
def test_a_code_and_a_listing_work_on_any_relay_of_a_fleet(server, fleet, opener, joiner):
    net = Network(latency=0.005)
    home, other = relays = fleet(net, server.url, 2)
    eventually(lambda: home.directory.healthy and other.directory.healthy)
    host = opener(Tally, max_players=4, relay=f"key@{home.name}", listed=True, network=net)
    parties = [host, *relays]
    in_real_time(net, parties, lambda: host.code)
    parties.append(by_code := joiner(Tally, host.code, relay=other.name, network=net))
    parties.append(found := tw.discover(Tally, relay=other.name, network=net))
    in_real_time(net, parties, lambda: found.matches)
    parties.append(by_list := joiner(Tally, found.matches[0].address, network=net))
    in_real_time(net, parties, lambda: by_code.player is not None and by_list.player is not None)
    assert len(found.matches) == 1
    stored = b"".join(key + server.client.dump(key) for key in server.client.keys("tickwire:table:*"))
    assert host.code.encode() not in stored
    assert Invite.parse(host.invite).token not in stored

    for session in (by_code, by_list, host):
        session.close()
    in_real_time(net, parties, lambda: not found.matches and not server.client.keys("tickwire:table:*"))


def test_rows_come_back_after_redis_has_lost_them_and_go_with_their_relay(server, fleet):
    one, other = (relay.directory for relay in fleet(Network(), server.url, 2))
    one.put("things", b"b", b"from one")
    other.put("things", b"a", b"from the other")
    both = [(b"a", b"from the other", None), (b"b", b"from one", ("192.0.2.1", 7778))]
    eventually(lambda: other.rows("things") == both)

    server.kill()
    eventually(lambda: other.healthy is False)
    assert other.rows("things") == both[:1]
    assert not other.is_loading("others")
    server.start()
    eventually(server.is_listening)
    eventually(lambda: server.client.hlen("tickwire:table:things") == 2 and other.rows("things") == both)
    server.client.flushall()
    eventually(lambda: server.client.hlen("tickwire:table:things") == 2)

    one.close()
    eventually(lambda: other.rows("things") == both[:1] and server.client.hlen("tickwire:table:things") == 1)


def test_the_first_rows_of_a_relay_that_has_just_started_are_not_taken_for_a_dead_ones(server, fleet):
    [reader] = fleet(Network(), server.url, 1)
    eventually(lambda: reader.directory.healthy)
    for number in range(5):
        table = f"things{number}"
        with closing(RedisDirectory(server.url, ("192.0.2.9", 7778))) as newcomer:
            newcomer.put(table, b"key", b"value")
            eventually(partial(server.client.exists, f"tickwire:table:{table}"))
            eventually(partial(reader.directory.rows, table))
