import ipaddress

import pytest

from tickwire.net import RealMedium, udp

INSIDE = [
    "127.0.0.1",
    "::1",
    "10.1.2.3",
    "172.31.0.9",
    "192.168.1.20",
    "169.254.0.7",
    "100.64.0.1",
    "fd00::5",
]
INSIDE += ["fe80::1%3", "::ffff:192.168.1.20", "11.0.0.200", "2a00:1:2:3::99"]
OUTSIDE = [
    "11.0.1.1",
    "172.32.0.1",
    "100.128.0.1",
    "::ffff:12.0.0.1",
    "2a00:1:2:4::1",
    "ab.relay.invalid",
]
TUNNELLED = ["2001:0:4136:e378:8000:63bf:f3ff:fffe", "2002:c00:1::1"]


@pytest.mark.parametrize("host", INSIDE + OUTSIDE + TUNNELLED)
def test_own_networks_are_the_private_ranges_and_this_machines_subnets(host, monkeypatch):
    interfaces = ["11.0.0.7/24", "2a00:1:2:3::7/64", "13.0.0.1/0"]
    monkeypatch.setattr(udp, "own_interfaces", lambda: list(map(ipaddress.ip_interface, interfaces)))
    assert RealMedium().is_own_network(host) == (host in INSIDE)
