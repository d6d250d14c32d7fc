"""Machines made of Linux network namespaces. They are wired only to each other, and vanish with the test."""

import os
import shutil
import subprocess

import pytest

_ENVIRONMENT = os.environ | {"PATH": os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/sbin"])}
_NAT = "chain out {{ type nat hook postrouting priority 100; oifname wan masquerade {}; }}\n"
_FIREWALL = "chain in { type filter hook input priority 0; iifname wan ct state new drop; }\n"
_NO_WAY_IN = "chain through { type filter hook forward priority 0; iifname wan ct state new drop; }\n"
_FORWARD_ALL = (
    "chain pre {{ type nat hook prerouting priority -100; iifname wan meta l4proto udp dnat to {}; }}\n"
)


class Machine:
    """Its namespace lives as long as a `cat` that waits for our end of a pipe to close."""

    def __init__(self, stack, beside=None):
        self._stack = stack
        unshare = [*beside.prefix, "unshare"] if beside else ["unshare", "--user", "--map-root-user"]
        command = [*unshare, "--net", "sh", "-c", "echo ready; exec cat"]
        holder = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        )
        if not holder.stdout.readline():
            pytest.skip(f"network namespaces cannot be made here: {holder.stderr.read().decode().strip()}")
        self.pid = holder.pid
        self.prefix = ["nsenter", f"--target={self.pid}", "--user", "--net", "--preserve-credentials"]
        self.set_up("ip link set lo up")

    def set_up(self, script, stdin=""):
        command = [*self.prefix, "sh", "-ec", script]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, env=_ENVIRONMENT)
        if done.returncode:
            pytest.skip(f"this kernel cannot do `{script}`: {done.stderr.strip()}")

    def plug(self, device, address, other, other_device, other_address):
        self.set_up(f"ip link add {device} type veth peer name {other_device} netns {other.pid}")
        for machine, name, ip in ((self, device, address), (other, other_device, other_address)):
            machine.set_up(f"ip address add {ip}/24 dev {name}; ip link set {name} up")

    def start(self, *command):
        process = subprocess.Popen(
            [*self.prefix, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def add_home(self, number, kind="random"):
        """A player at 192.168.N.2, behind a router at 10.N.0.2. This machine is the internet."""
        return self.add_router(number, kind).add_player(number, 2)

    def add_router(self, number, kind):
        """The kinds are those of tests/relay/nats.py."""
        router = Machine(self._stack, self)
        self.plug(f"line{number}", f"10.{number}.0.1", router, "wan", f"10.{number}.0.2")
        router.set_up(f"ip route add default via 10.{number}.0.1")
        router.set_up(
            f"ip link add lan type bridge; ip address add 192.168.{number}.1/24 dev lan; ip link set lan up"
        )
        for machine in (self, router):
            machine.set_up("echo 1 > /proc/sys/net/ipv4/ip_forward")
        chains = {
            "firewalled": _NAT.format("") + _NO_WAY_IN + _FIREWALL,
            "bare": _NAT.format("") + _NO_WAY_IN,
            "random": _NAT.format("fully-random") + _NO_WAY_IN + _FIREWALL,
            "open": _NAT.format("") + _FORWARD_ALL.format(f"192.168.{number}.2"),
        }
        router.set_up("nft -f -", stdin=f"table ip home {{\n{chains[kind]}}}\n")
        return router

    def add_player(self, number, last):
        """At 192.168.NUMBER.LAST. This machine is that home's router."""
        player = Machine(self._stack, self)
        self.set_up(f"ip link add port{last} master lan up type veth peer name eth netns {player.pid}")
        player.set_up(f"ip address add 192.168.{number}.{last}/24 dev eth; ip link set eth up")
        player.set_up(f"ip route add default via 192.168.{number}.1")
        return player


def require(*tools):
    if missing := [tool for tool in tools if not shutil.which(tool, path=_ENVIRONMENT["PATH"])]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            f"network namespaces need {', '.join(missing)}"
        )
