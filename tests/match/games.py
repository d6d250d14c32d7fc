"""Small games for the tests of whole matches."""

from dataclasses import dataclass

import tickwire as tw


@dataclass(frozen=True)
class Say:
    text: str
    blob: bytes = b""


@dataclass(frozen=True)
class Keys:
    fire: bool = False
    aim: float = 0.0


class Machine:
    """What differs between machines. The table sets it for the session that it is updating."""

    faults = frozenset()


@tw.game(commands=(Say,), input=Keys, version="1")
class Diary:
    """Writes down all that happens to it. Some commands are instructions."""

    def __init__(self, setup):
        self.rng = tw.Random(setup.seed)
        self.founders = {player: each.name for player, each in setup.players.items()}
        self.said = []
        self.keys = []
        self.seats = []
        self.absent = ()
        self.held = {}
        self.host = 0
        self.hp = 100
        self.ballast = b""

    def step(self, tick):
        self.seats += [(tick.number, "left", player) for player in tick.left]
        self.seats += [(tick.number, "joined", player) for player in tick.joined]
        self.host, self.absent = tick.host, tick.absent
        for player, keys in tick.inputs.items():
            if self.held.get(player, (False, 0.0)) != (keys.fire, keys.aim):
                self.held[player] = keys.fire, keys.aim
                self.keys.append((tick.number, player, keys.fire, keys.aim))
        for player, say in tick.commands:
            assert player in tick.players
            self.said.append((tick.number, player, say.text, len(say.blob)))
            self.obey(tick, player, say)

    def obey(self, tick, player, say):
        match say.text.split():
            case ["hit"] if "skips hits" not in Machine.faults:
                self.hp -= 7  # the hit
            case ["end", result] if "never ends" not in Machine.faults:
                tick.end(result)
            case ["end", result, times]:
                tick.end(result * int(times))
            case ["end?"] if "ends early" in Machine.faults:
                tick.end("early")
            case ["raise"]:
                raise ZeroDivisionError("told to")
            case ["emit"]:
                tick.emit("bang")
                tick.emit("bang")
                tick.emit("sure", confirmed=True)
                tick.emit("psst", to=player)
            case ["cheat"]:
                tick.reject(say, "not here")
            case ["interrupt"] if "is interrupted" in Machine.faults:
                raise KeyboardInterrupt
            case ["keep"]:
                self.ballast += say.blob
            case ["spoil"]:
                self.ballast = (each for each in ())

    def texts(self, player):
        return [text for _, sender, text, _ in self.said if sender == player]
