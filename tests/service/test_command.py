"""`tickwire serve` and `tickwire bots` as processes, on loopback."""

import json
import re
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

import tickwire as tw
from tests.docs.pages import blocks, scripts
from tests.lobby.parties import run
from tests.relay.rig import Process, RelayProcess, free_tcp_port, scrape
from tests.service.games import Do, Parlour, Rules
from tests.service.rig import GAMES, Player, WorkerProcess

needs_sigterm = pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without asking")
LOCAL = "--bind", "127.0.0.1", "--port", "0"


def finish(*arguments, cwd=None):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True, timeout=120)


def joined(address, **settings):
    player = Player(tw.connect(Parlour, address, **settings))
    run(None, [player], 30, lambda: player.ended or player.client.latest)
    return player


@needs_sigterm
def test_a_world_outlasts_its_process_and_its_log_holds_only_text(tmp_path):
    save, port = str(tmp_path / "world.save"), free_tcp_port()
    command = "serve", GAMES, *LOCAL, "--autosave", save, "--options", '{"level": 4}', "--verbose"
    command += "--record", str(tmp_path)
    with Process(*command, "--metrics-port", str(port)) as first:
        player = joined(first.await_log(r"invite is (\S+)\n")[1], name="Ann\x1b[2J\nERROR")
        player.client.send(Do("wave"))
        player.client.chat("hi\r\nERROR %s")
        run(None, [player], 30, lambda: player.client.latest.entities[0].commands and "says" in first.log)
        run(None, [player], 30, lambda: scrape(port)["tickwire_serve_players"] == 1)
        first.process.terminate()
        run(None, [player], 30, lambda: player.ended)
        assert (first.process.wait(30), player.ended.reason) == (0, "closed")
        assert all(re.match(r"\d{4}-\d\d", line) and line.isprintable() for line in first.log.splitlines())
    with Process(*command) as second:
        back = joined(second.await_log(r"invite is (\S+)\n")[1], seat=player.client.seat)
        assert (back.client.latest.entities[0].commands, back.client.options) == (1, Rules(4))
        back.client.send(Do("raise \x1b[31m\n2030-01-01 forged"))
        run(None, [back], 30, lambda: back.ended)
        assert second.process.wait(30) == 1
        assert "ValueError: raise \\x1b[31m\n    2030-01-01 forged" in second.log
        assert sorted(path.name in second.log for path in tmp_path.glob("*.recording")) == [False, True]


@needs_sigterm
@pytest.mark.parametrize("is_under_nohup", [False, True])
def test_a_closed_terminal_loses_nothing_of_a_world(tmp_path, is_under_nohup):
    save = tmp_path / "world.save"
    with ExitStack() as stack:
        before = signal.signal(signal.SIGHUP, signal.SIG_IGN if is_under_nohup else signal.SIG_DFL)
        stack.callback(signal.signal, signal.SIGHUP, before)
        world = stack.enter_context(Process("serve", GAMES, *LOCAL, "--autosave", str(save)))
        player = joined(world.await_log(r"invite is (\S+)\n")[1])
        if is_under_nohup:
            world.process.send_signal(signal.SIGHUP)
        player.client.send(Do("wave"))
        run(None, [player], 30, lambda: player.client.latest.entities[0].commands)
        world.process.send_signal(signal.SIGTERM if is_under_nohup else signal.SIGHUP)
        assert world.process.wait(30) == 0
    with tw.serve(Parlour, resume=save, network=tw.testing.Network()) as resumed:
        resumed.update()
        assert resumed.game.entities()[0].commands == 1


@needs_sigterm
def test_a_resumed_world_counts_only_the_ticks_of_this_process(tmp_path):
    net, port = tw.testing.Network(), free_tcp_port()
    with tw.serve(Parlour, tick_rate=1, network=net, autosave=tmp_path / "world.save") as server:
        while server.tick < 1000:
            net.advance(1)
            server.update()
    flags = "--autosave", "world.save", "--metrics-port", str(port)
    with Process("serve", GAMES, *LOCAL, *flags, cwd=tmp_path) as resumed:
        resumed.await_log("invite is")
        run(None, [], 30, lambda: scrape(port)["tickwire_serve_ticks_total"])
        assert 0 < scrape(port)["tickwire_serve_ticks_total"] < 1000


@needs_sigterm
def test_bots_that_are_stopped_before_they_are_in_have_not_passed():
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        silent.settimeout(60)
        with Process("bots", GAMES, f"127.0.0.1:{silent.getsockname()[1]}") as bots:
            silent.recv(2048)
            bots.process.terminate()
            assert bots.process.wait(30) == 1


@needs_sigterm
def test_workers_report_drain_stop_and_die():
    port = free_tcp_port()
    with ExitStack() as stack:
        relay = stack.enter_context(RelayProcess("--token", "players", "--worker-token", "hush"))
        flags = f"hush@{relay.name}", "--admit", f"{GAMES}:admit"
        first = stack.enter_context(WorkerProcess(*flags, "--metrics-port", str(port)))
        settings = {"relay": relay.name, "ticket": "paid"}
        ann, bob = (joined(tw.Room(private=True), **settings) for _ in "12")
        bob.client.send(Do("raise"))
        errors = 'tickwire_serve_ended_rooms_total{reason="error"}'
        run(
            None,
            [ann, bob],
            30,
            lambda: errors in (found := scrape(port)) and found["tickwire_serve_rooms"] == 1,
        )
        first.process.terminate()
        run(None, [ann], 30, lambda: not scrape(port)["tickwire_serve_ready"])
        assert (ann.ended, first.process.poll()) == (None, None)
        ann.client.close()
        assert first.process.wait(30) == 0
        assert "hush" not in first.log

        for number, reason in (
            (signal.SIGINT, "closed: "),
            (signal.SIGKILL, "timeout: the server has stopped"),
        ):
            worker = stack.enter_context(WorkerProcess(*flags))
            player = joined(tw.Room(), **settings)
            worker.process.send_signal(number)
            run(None, [player], 30, lambda player=player: player.ended)
            assert player.ending.startswith(reason)

        refused = finish("-m", "tickwire", "serve", GAMES, *LOCAL, "--relay", f"players@{relay.name}")
        assert (refused.returncode, "--worker-token" in refused.stderr) == (2, True)
        lost = finish("-m", "tickwire", "bots", GAMES, "--relay", relay.name, "--count", "2", "--json")
        assert (lost.returncode, json.loads(lost.stdout)["failures"][0]["bots"]) == (1, 2)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("serve --relay 127.0.0.1:1 --max-players 0", "--max-players must be"),
        ("serve --relay 127.0.0.1:1 --options {}", "Leave out --options"),
        ("serve --relay 127.0.0.1:1 --record taken", "is no folder"),
        ("serve --relay 127.0.0.1:1 --drain-seconds nan", "number of seconds"),
        ("serve --relay 127.0.0.1:1 --no-hold-seats", "Leave out --no-hold-seats"),
        ("serve --max-rooms 3", "are for a worker"),
        ("serve --autosave taken --resume other", "would replace"),
        ("serve --autosave taken", "not a tickwire"),
        ("bots", "say where"),
        ("bots 'K7QM 4WXD'", 'pass --relay "host:port"'),
        ("bots --relay @", "--relay has an entry"),
    ],
)
def test_a_bad_start_names_the_flag_and_harms_no_file(arguments, words, tmp_path):
    (tmp_path / "taken").write_text("mine")
    command, *flags = shlex.split(arguments)
    done = finish("-m", "tickwire", command, GAMES, *flags, *LOCAL * (command == "serve"), cwd=tmp_path)
    assert (done.returncode, (tmp_path / "taken").read_text()) == (2, "mine")
    assert words in done.stderr.splitlines()[-1]


def test_the_commands_and_the_script_of_the_guide_run(tmp_path):
    page, folder = "docs/service.md", tmp_path / "mygame"
    lines = [
        line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("tickwire")
    ]
    world, relay_line, worker_line, bots = (shlex.split(line)[1:] for line in lines)
    assert finish("-m", "tickwire", "new", str(folder), "--mode", "snapshots").returncode == 0
    with Process(*world, *LOCAL, cwd=folder) as server:
        server.await_log("invite is")
    with RelayProcess(*relay_line[1:]) as relay:

        def here(text):
            return text.replace("localhost:7778", relay.name)

        with Process(*map(here, worker_line), *LOCAL, cwd=folder) as worker:
            worker.await_log("takes rooms")
            (folder / "quick.py").write_text(here(scripts(page)["quick.py"]))
            assert re.search(r"join with \w{4}-\w{4}", finish("quick.py", cwd=folder).stdout)
            printed = finish("-m", "tickwire", *map(here, bots), cwd=folder).stdout
            assert "8 of 8 bots got in.\nRooms: 2. Most players in one: 4." in printed
