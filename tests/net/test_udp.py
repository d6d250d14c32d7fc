import errno
import re
import socket
from types import SimpleNamespace

import pytest

import tickwire as tw
from tests.lobby.parties import Guest, Host, run, settle
from tests.match.games import Diary
from tickwire.base.errors import ArgumentError, Error
from tickwire.lobby import Invite
from tickwire.net import RealMedium, interfaces, parse_address, udp


def has_ipv6():
    try:
        RealMedium().open("::1", 0).close()
    except Error:
        return False
    return True


needs_ipv6 = pytest.mark.skipif(not has_ipv6(), reason="this machine has no IPv6 loopback")


@pytest.fixture(autouse=True)
def faults(monkeypatch):
    """Maps a socket method to a function that may raise in its place. Wildcard binds land on loopback."""
    hooks, made = {}, []

    class Faulty(socket.socket):
        wildcard = None

        def __init__(self, family, kind):
            hooks.get("create", bool)(family)
            super().__init__(family, kind)
            made.append(self)

        def setsockopt(self, *option):
            hooks.get("configure", bool)(self.family)
            super().setsockopt(*option)

        def bind(self, address):
            hooks.get("bind", bool)(self.family)
            loopback = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address[0])
            self.wildcard = loopback and address[0]
            super().bind((loopback or address[0], address[1]))

        def getsockname(self):
            host, *rest = super().getsockname()
            return self.wildcard or host, *rest

        def recvfrom(self, size):
            hooks.get("receive", bool)(self.family)
            return super().recvfrom(size)

        def sendto(self, data, address):
            hooks.get("send", bool)(address)
            return super().sendto(data, address)

    monkeypatch.setattr(udp.socket, "socket", Faulty)
    yield hooks
    for each in made:
        each.close()


class Stepped(RealMedium):
    now = 0.0

    def advance(self, seconds):
        self.now += seconds


def connected(host, address=None):
    guest = Guest(None, address or host.address)
    settle(None, host, guest)
    assert guest.admitted, guest.closure
    return guest


@pytest.mark.parametrize("bind", ["127.0.0.1", "localhost", pytest.param("::1", marks=needs_ipv6)])
def test_a_host_is_joined_by_its_address_or_invite_from_loopback(bind):
    host = Host(None, bind=bind)
    for address in (host.address, host.invite):
        assert connected(host, address).io.address[0] in ("127.0.0.1", "::1")


@needs_ipv6
def test_the_default_bind_serves_both_families_on_one_port():
    host = Host(None, bind=None)
    for name in ("127.0.0.1", "::1", "::ffff:127.0.0.1", "0.0.0.0"):
        connected(host, (name, host.address[1]))


def test_a_name_whose_first_address_is_ipv6_falls_back(monkeypatch):
    host = Host(None)
    port = host.address[1]
    answers = [(0, 0, 0, "", ("::1", port, 0, 0)), (0, 0, 0, "", ("127.0.0.1", port))]
    monkeypatch.setattr(udp.socket, "getaddrinfo", lambda *_, **__: answers)
    assert connected(host, f"localhost:{port}").connection.address == host.address


@pytest.mark.parametrize("stage", ["create", "configure", "bind"])
def test_ipv4_works_where_ipv6_is_switched_off(faults, stage):
    def refuse_ipv6(family):
        if family == socket.AF_INET6:
            raise OSError(errno.EAFNOSUPPORT, "no IPv6")

    faults[stage] = refuse_ipv6
    host = Host(None, bind=None)
    connected(host, ("127.0.0.1", host.address[1]))


def test_windows_errors_between_datagrams_hide_none_of_them(faults):
    host = Host(None)
    guest = connected(host)
    for number in range(3):
        guest.connection.send_unreliable(bytes([number]))
        guest.update()
    script = [
        ConnectionResetError(10054, "reset"),
        None,
        OSError(10052, "net reset"),
        None,
        OSError(10040, "big"),
    ]

    def bounce(_):
        if script and (error := script.pop(0)):
            raise error

    faults["receive"] = bounce
    run(None, [host], 5, lambda: host.inbox)
    assert host.inbox == [b"\0", b"\1", b"\2"]
    assert host.guests[0].connection.closure is None


def test_two_seconds_of_failed_sends_are_only_loss(faults):
    def unreachable(_):
        raise OSError(errno.ENETUNREACH, "network is unreachable")

    clock = Stepped()
    host = Host(clock)
    guest = Guest(clock, host.address)
    settle(clock, host, guest)
    faults["send"] = unreachable
    guest.connection.send(b"kept")
    run(clock, [host, guest], 2)
    assert not host.inbox
    del faults["send"]
    run(clock, [host, guest], 5, lambda: host.inbox == [b"kept"])


def test_a_socket_that_only_fails_cannot_hang_a_read(faults):
    def broken(_):
        raise OSError(errno.ENETDOWN, "down")

    faults["receive"] = broken
    assert RealMedium().open("127.0.0.1", 0).receive() == []


def test_a_name_from_a_peer_is_never_looked_up(faults):
    sent = []
    faults["send"] = sent.append
    opened = RealMedium().open("127.0.0.1", 0)
    for host in ("localhost", "", "127.0.0.1\0", "127.0.0.1%lo"):
        opened.send(b"x", (host, opened.addresses[0][1]))
    assert sent == []


def adapter(name, *ips, prefix=8):
    entries = [SimpleNamespace(ip=ip, network_prefix=prefix, nice_name=name) for ip in ips]
    return SimpleNamespace(nice_name=name, ips=entries)


def have_adapters(monkeypatch, adapters, down=()):
    stats = {each.nice_name: SimpleNamespace(isup=each.nice_name not in down) for each in adapters}
    monkeypatch.setattr(interfaces.ifaddr, "get_adapters", lambda: adapters)
    monkeypatch.setattr(interfaces.psutil, "net_if_stats", lambda: stats)


def test_an_adapter_that_is_down_gives_no_address(monkeypatch):
    have_adapters(monkeypatch, [adapter("cable", "192.168.1.5"), adapter("Wi-Fi", "192.168.7.2")], ["cable"])
    assert [ip for ip, _ in RealMedium().open(None, 0).addresses] == ["192.168.7.2"]


def test_an_address_whose_prefix_windows_does_not_know_stands_alone(monkeypatch):
    have_adapters(monkeypatch, [adapter("VPN", "8.8.4.1", ("2600::1", 0, 0), prefix=255)])
    assert RealMedium().open(None, 0).addresses[0][0] == "8.8.4.1"
    assert [RealMedium().is_own_network(ip) for ip in ("8.8.4.1", "8.8.4.2", "2600::2")] == [
        True,
        False,
        False,
    ]


def test_own_addresses_put_the_lan_first_and_loopback_last_and_out_of_invites(monkeypatch, faults):
    adapters = [
        adapter("lo", "127.0.0.1"),
        adapter("docker0", "172.17.0.1"),
        adapter("eth0", ("fe80::1", 0, 2), "192.168.1.5"),
    ]
    have_adapters(monkeypatch, adapters)
    faults["send"] = pytest.fail
    assert [ip for ip, _ in RealMedium().open(None, 0).addresses] == [
        "192.168.1.5",
        "172.17.0.1",
        "127.0.0.1",
    ]
    invite = Invite.parse(Host(None, bind=None).invite)
    assert [ip for ip, _ in invite.addresses] == ["192.168.1.5", "172.17.0.1"]


def test_a_busy_port_says_what_to_do_and_is_free_again_after_close():
    first = Host(None)
    with pytest.raises(Error, match=f"port {first.address[1]} is already in use.*another port"):
        Host(None, port=first.address[1])
    first.io.close()
    first.io.close()
    assert Host(None, port=first.address[1]).address == first.address


def test_a_bind_that_is_not_this_machines_says_what_to_do(faults):
    def not_ours(_):
        raise OSError(errno.EADDRNOTAVAIL, "Cannot assign requested address")

    faults["bind"] = not_ours
    with pytest.raises(Error, match="an address of this machine, not of its router"):
        Host(None, bind="192.0.2.1")


@pytest.mark.parametrize(
    "wrong", [{"port": 70000}, {"port": "7777"}, {"port": True}, {"bind": "127.0.0.1:7777"}, {"bind": 7}]
)
def test_a_wrong_bind_or_port_is_named(wrong):
    with pytest.raises(ArgumentError, match=f"{next(iter(wrong))}=? must be"):
        Host(None, **wrong)


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        (" example.org:80\n", ("example.org", 80)),
        ("example.org", ("example.org", 7777)),
        ("[2001:db8::7]:80", ("2001:db8::7", 80)),
        ("[::1]", ("::1", 7777)),
        ("2001:db8::7", ("2001:db8::7", 7777)),
        (["192.0.2.7", 80], ("192.0.2.7", 80)),
        ("example.org.", ("example.org.", 7777)),
        ("192.0.2.7.", ("192.0.2.7", 7777)),
        ("\u201cmy-laptop:80\u201d.", ("my-laptop", 80)),
        ("\ufeff192.0.2.7\u200b:80", ("192.0.2.7", 80)),
        ("[192.0.2.7:80]", ("192.0.2.7", 80)),
        ("**[2001:db8::7]:80**", ("2001:db8::7", 80)),
        ("My address: `192.0.2.7`", ("192.0.2.7", 7777)),
        ("IP:192.0.2.7:80", ("192.0.2.7", 80)),
        ("> At 20:30, on _example.org:80_.\n> Bring version 1.2", ("example.org", 80)),
    ],
)
def test_addresses_as_people_type_them(typed, address):
    assert parse_address(typed, 7777) == address


@pytest.mark.parametrize(
    "pasted",
    [
        "192.0.2.7 port 80",
        "192.0.2.7: 80",
        "laptop: 80",
        "at 192.0.2.7:77\n77",
        "at 192.0.2.7:7,777",
        "at 20:30",
    ],
)
def test_an_address_is_not_guessed_from_text_that_may_mean_another(pasted):
    with pytest.raises(ArgumentError, match="is not an address"):
        parse_address(pasted, 7777)


def test_two_addresses_in_one_paste_are_named():
    with pytest.raises(ArgumentError, match=r"2 different addresses: 192\.0\.2\.7:80, example\.org:80"):
        parse_address("192.0.2.7:80 or example.org:80", 7777)


@pytest.mark.parametrize(
    "typed",
    ["", ":80", "host:", "host:0", "host:99999", "host:http", "udp://host:80", "a b", None, ("host", "80")],
)
def test_what_is_no_address_is_refused(typed):
    with pytest.raises(ArgumentError):
        parse_address(typed, 7777)


@pytest.mark.parametrize(
    ("port", "code", "words"),
    [
        (7777, errno.EACCES, "in use"),
        (7777, 10013, "in use"),
        (80, 10013, "in use"),
        (80, errno.EACCES, "above 1023"),
    ],
)
def test_a_port_that_is_denied_is_called_low_only_if_it_is(faults, port, code, words):
    def denied(_):
        raise OSError(code, "access denied")

    faults["bind"] = denied
    with pytest.raises(Error, match=words):
        Host(None, port=port)


def test_a_port_that_windows_denies_in_one_family_is_busy(faults):
    def denied(family):
        if family == socket.AF_INET:
            raise OSError(10013, "access denied")

    faults["bind"] = denied
    with pytest.raises(Error, match="in use"):
        Host(None, bind="localhost")


@pytest.mark.parametrize(
    ("failures", "words"),
    [
        ([errno.EHOSTUNREACH] * 999, "could not send anything to 127.0.0.1.*Local Network"),
        ([errno.ENETUNREACH] * 999, r"could not send anything to 127.0.0.1.*lets this program out\.$"),
        ([errno.EHOSTUNREACH], "No answer.*its firewall"),
    ],
    ids=["macOS", "offline", "passing"],
)
def test_a_join_that_never_left_this_machine_does_not_blame_the_host(faults, failures, words):
    waiting = list(failures)

    def refuse(_):
        if waiting:
            raise OSError(waiting.pop(), "refused")

    faults["send"] = refuse
    clock, events = Stepped(), []
    guest = tw.join(Diary, clock.open("127.0.0.1", 0).addresses[0], network=clock)
    while guest.active:
        clock.advance(0.1)
        events += guest.update()
    assert events[-1].reason == "unreachable"
    assert re.search(words, events[-1].message)
