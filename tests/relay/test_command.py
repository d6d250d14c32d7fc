import re
import socket
import subprocess
import sys

import pytest

from tests.lobby.parties import Guest, Host, run, settle
from tests.relay.rig import RelayProcess, free_tcp_port, scrape


def test_a_relay_forwards_reports_its_metrics_and_stops_gracefully():
    port = free_tcp_port()
    with RelayProcess(
        "--token", "hush", "--metrics-port", str(port), "--max-rooms", "1", "--verbose"
    ) as relay:
        host = Host(None, relay=f"hush@{relay.name}")
        guest = Guest(None, host.invite)
        settle(None, host, guest)
        assert guest.admitted
        second = Host(None, relay=f"hush@{relay.name}")
        run(None, [second], 10, lambda: second.io.failure)

        metrics = scrape(port)
        assert (metrics["tickwire_relay_rooms"], metrics["tickwire_relay_peers"]) == (1, 2)
        assert metrics["tickwire_relay_forwarded_datagrams_total"] >= 4
        assert metrics['tickwire_relay_refusals_total{reason="rooms"}'] >= 1
        assert "opened from 127.0.0.1" in relay.log
        assert "hush" not in relay.log

        if sys.platform != "win32":
            relay.process.terminate()
            assert relay.process.wait(10) == 0
            assert "told 2 peers in 1 rooms to move" in relay.log


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "already in use"),
        (["--port", "0", "--redis", "hush@localhost"], "--redis takes a URL"),
        (["--port", "0", "--token", "hush", "--open"], "only one of the two"),
        (["--port", "0", "--token", " "], "--open"),
    ],
)
def test_a_bad_start_is_one_message(flags, words):
    with socket.socket(type=socket.SOCK_DGRAM) as busy:
        busy.bind(("127.0.0.1", 0))
        command = ["relay", "--bind", "127.0.0.1", "--port", str(busy.getsockname()[1]), *flags]
        done = subprocess.run(
            [sys.executable, "-m", "tickwire", *command], capture_output=True, text=True, timeout=60
        )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert words in done.stderr
    assert "hush" not in done.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "own networks only.*--token.*--open"),
        (["--open"], "open to anyone"),
        (["--token", "a"], "access token"),
    ],
)
def test_a_relay_says_whom_it_serves(flags, words):
    with RelayProcess(*flags) as relay:
        assert re.search(words, relay.await_log("listening.*?\n")[0])


def test_a_relay_stops_gracefully_when_windows_asks():
    """Elsewhere another signal stands in. It is raised once the relay has logged that it listens."""
    code = """
import logging, signal, sys
from tickwire.cli.main import main

signal.SIGBREAK = getattr(signal, "SIGBREAK", None) or signal.SIGUSR1
logging.getLogger("tickwire.relay").addFilter(lambda _: signal.raise_signal(signal.SIGBREAK) or True)
sys.argv[1:] = "relay --bind 127.0.0.1 --port 0".split()
main()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0
    assert "rooms to move" in done.stderr
