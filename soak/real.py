"""One long match in real processes, behind nftables NATs in network namespaces. Exits with 1 if it fails.

Its host is killed and returns, and a guest sleeps twice: for less than the timeout, and for more.
"""

import argparse
import json
import signal
import statistics
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from soak.checker import ViolationError, require
from soak.real_player import TICK_RATE, TIMEOUT_SECONDS
from tests.relay.namespaces import Machine
from tests.relay.namespaces import require as require_tools
from tests.relay.rig import RelayProcess

# The last cannot be punched through, so some links go direct and some stay on the relay.
ROUTERS = "firewalled", "bare", "firewalled", "random"
LOSS_PERCENT = 3
# The faults and the waits for their ends fit in this.
MIN_MINUTES = 3
MAX_GROWTH_BYTES = 1 << 20
_PATIENCE_SECONDS = 60
_LOSS = f"""table ip loss {{
chain in {{ type filter hook forward priority -10; numgen random mod 100 < {LOSS_PERCENT} drop; }}
}}
"""


class Player:
    """A process. `said` has what it printed."""

    def __init__(self, name, home, *arguments):
        self.name = name
        self.said = []
        self.process = home.start(sys.executable, "-m", "soak.real_player", name, *arguments)
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        for line in self.process.stdout:
            self.said.append(json.loads(line))

    def lines(self, what):
        return [line for line in self.said.copy() if line["what"] == what]

    def await_line(self, what, after=0):
        """The first beyond the `after` that it had printed."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while len(lines := self.lines(what)) <= after:
            require(
                time.monotonic() < deadline, "progress", f"no {what} from {self.name} after {self.said[-3:]}"
            )
            time.sleep(0.1)
        return lines[after]

    def tell(self, word):
        print(word, file=self.process.stdin, flush=True)


class RealMatch:
    def __init__(self, stack, seconds):
        self._seconds = seconds
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        internet, self._homes = Machine(stack), []
        for number, kind in enumerate(ROUTERS, 1):
            router = internet.add_router(number, kind)
            router.set_up("nft -f -", stdin=_LOSS)
            self._homes.append(router.add_player(number, 2))
        self._relay = stack.enter_context(RelayProcess(bind="10.1.0.1", prefix=internet.prefix))
        self._everyone = []
        self._resident_bytes = {}
        host = self._start("host", 0)
        self._code = host.await_line("code")["code"]
        self._players = [
            host,
            *(self._start(f"guest {home}", home, self._code) for home in range(1, len(ROUTERS))),
        ]
        for player in self._players:
            player.await_line("Started")
        self._began_at = time.monotonic()

    def play(self):
        host, *guests = self._players
        self._play_until(0.1)
        self._sleep(guests[1], TIMEOUT_SECONDS / 3)
        self._play_until(0.2)
        self._log("the host is killed")
        host.process.kill()
        self._players.remove(host)
        for guest in guests:
            guest.await_line("HostChanged")
        self._play_until(0.3)
        self._players.append(back := self._start("host again", 0, self._code))
        require(back.await_line("Started")["own_id"] == 0, "seat", "the host came back as another player")
        self._log("it is back in its seat")
        self._play_until(0.4)
        heir = guests[0].lines("HostChanged")[-1]["player"]
        self._sleep(
            next(each for each in guests if each.lines("Started")[0]["own_id"] != heir), TIMEOUT_SECONDS + 5
        )
        self._play_until(1.0)

    def finish(self):
        self._report_memory()
        for player in self._players:
            player.tell("stop")
        for player in self._players:
            player.await_line("tick", after=len(player.lines("tick")) + 1)
        self._players[0].tell("end")
        results = [player.await_line("result") for player in self._players]
        checksums = {}
        for player in self._everyone:
            require(not player.lines("Desync"), "state", f"{player.name} was told of a desync")
            for line in player.lines("tick"):
                is_alike = checksums.setdefault(line["tick"], line["checksum"]) == line["checksum"]
                require(is_alike, "state", f"{player.name} differs on tick {line['tick']}")
        for player, result in zip(self._players, results, strict=True):
            routes = [line["route"] for line in player.lines("tick")]
            print(
                f"{player.name}: {result['sent']:,} commands, direct for {routes.count('direct') / len(routes):.0%}"
            )
            require(player.lines("Ended")[0]["reason"] == "finished", "ending", player.lines("Ended"))
            require(result["is_in_order"] and not result["lost"], "commands", f"{player.name} has {result}")
        require(len({result["checksum"] for result in results}) == 1, "state", f"they end with {results}")
        ticks = max(checksums)
        require(ticks > 0.8 * self._seconds * TICK_RATE, "pace", f"only {ticks} ticks ran")
        print(f"In sync after {ticks:,} ticks, of which {len(checksums):,} were compared")

    def _start(self, name, home, *code):
        identity, relay = str(self._folder / f"{home}.key"), self._relay.name
        self._everyone.append(Player(name, self._homes[home], identity, relay, str(len(ROUTERS)), *code))
        return self._everyone[-1]

    def _sleep(self, sleeper, seconds):
        self._log(f"{sleeper.name} sleeps for {seconds:g} s")
        sleeper.process.send_signal(signal.SIGSTOP)
        time.sleep(1)
        witness = next(player for player in self._players if player is not sleeper)
        ticks, absences = len(witness.lines("tick")), len(witness.lines("PlayerAbsent"))
        time.sleep(seconds - 1)
        has_gone_on = len(witness.lines("PlayerAbsent")) > absences and len(witness.lines("tick")) > ticks
        back = "PlayerBack" if seconds < TIMEOUT_SECONDS else "PlayerJoined"
        returns = len(witness.lines(back))
        sleeper.process.send_signal(signal.SIGCONT)
        require(has_gone_on, "absence", f"the match did not go on without {sleeper.name}")
        witness.await_line(back, after=returns)
        self._log("it plays again")

    def _play_until(self, share):
        while (elapsed := time.monotonic() - self._began_at) < share * self._seconds:
            processes = {player.name: player.process for player in self._players} | {
                "relay": self._relay.process
            }
            for name, process in processes.items():
                require(process.poll() is None, "ending", f"{name} has stopped after {elapsed:.0f} s")
                resident_bytes = psutil.Process(process.pid).memory_info().rss
                self._resident_bytes.setdefault(name, []).append((elapsed / self._seconds, resident_bytes))
            time.sleep(1)

    def _report_memory(self):
        """Over the second half, in which there is no fault but loss."""
        for name in [*(player.name for player in self._players), "relay"]:
            samples = [size for share, size in self._resident_bytes[name] if share >= 0.5]
            first, last = statistics.median(samples[:10]), statistics.median(samples[-10:])
            print(f"{name}: {first / 2**20:.2f} MiB at half time, {last / 2**20:.2f} MiB at the end")
            require(last - first <= MAX_GROWTH_BYTES, "memory", f"{name} grew by {last - first:,.0f} bytes")

    def _log(self, text):
        print(f"{time.monotonic() - self._began_at:6.0f} s  {text}", flush=True)


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m soak.real", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="how long the match lasts (30)")
    minutes = parser.parse_args(arguments).minutes
    if not minutes >= MIN_MINUTES:
        parser.error(f"the faults need {MIN_MINUTES} minutes or more")
    try:
        require_tools("unshare", "nsenter", "ip", "nft")
        with ExitStack() as stack:
            match = RealMatch(stack, 60 * minutes)
            match.play()
            match.finish()
    except (ViolationError, pytest.skip.Exception) as failure:
        print(f"failed: {failure}")
        return 1
    print("passed")
    return 0


if __name__ == "__main__":
    sys.exit(main())
