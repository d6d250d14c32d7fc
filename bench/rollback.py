"""Rollback's stall and cost, and a long run with no false alarm, on the rig of `bench.rig`.

Stall is measured over 120 s, with each player's input changing five times a second.
The cost of a rollback is the time to rebuild the guessed game and run 8 ticks of a `step` that does next to
nothing, with no sync check. Its peer is `pickle.loads(pickle.dumps(game))`; the home-made way is a `deepcopy`
before each of the 8 ticks. With the sprites of `bench.sprites`, the confirmed game moves on by a tick before each
rollback, and the time of those nine steps alone is taken off.
"""

import copy
import pickle
from importlib.util import find_spec

import tickwire as tw
from bench.figures import Figure, Skipped, best_seconds
from bench.rig import FRAME_SECONDS, Army, Battle, Fault, Rig, Stick
from tickwire.base.pacing import StepBudget
from tickwire.model.declaration import spec_of
from tickwire.sim.checkpoint import TickInput
from tickwire.sim.prediction import Prediction
from tickwire.sim.world import World, first_checkpoint


def wiggling(rig, changes_per_second=5):
    def update(session):
        if rig.rng.random() < changes_per_second * FRAME_SECONDS:
            session.set_input(Stick(rig.rng.randrange(1, 1000)))
        return session.update()

    return update


def stall():
    for players in (2, 4):
        rig = Rig(loss=0.05)
        sessions = rig.start(players, sync=tw.Rollback())
        rig.update = wiggling(rig)
        rig.run(120)
        rollbacks = " / ".join(str(session.stats.rollbacks) for session in sessions)
        name = f"Stall, {players} players, 5% loss"
        yield Figure(
            name, rig.stall_percent(sessions), "%", at_most=0.5, note=f"rollbacks of each: {rollbacks}"
        )


def right_guesses():
    rig = Rig(loss=0.05)
    sessions = rig.start(2, sync=tw.Rollback(delay=0), warm_up_seconds=0)
    sessions[0].set_input(Stick(1))
    rig.run(1)
    before = sum(session.stats.rollbacks for session in sessions)
    rig.run(30)
    after = sum(session.stats.rollbacks for session in sessions)
    yield Figure("Rollbacks in 30 s of right guesses", after - before, "", at_most=0)


def cost(units):
    spec = spec_of(Battle)
    options = spec.encode_options(Army(units, moving=0))
    world = World(
        spec, first_checkpoint(spec, seed=1, tick_rate=30, options=options, players={0: "a", 1: "b"})
    )
    prediction = Prediction(world, 0, lambda tick: False, StepBudget(float, 60))
    guesses = [TickInput(((1, spec.input.encode(Stick(direction))),)) for direction in (1, 2)]

    def roll_back():
        guesses.reverse()
        prediction.run_to(8, world, lambda tick: guesses[0] if tick == 0 else TickInput())

    roll_back()
    ours, pickled, copied = best_seconds(
        roll_back,
        lambda: pickle.loads(pickle.dumps(world.game)),
        lambda: copy.deepcopy(world.game),
        rounds=30,
    )
    assert prediction.rollbacks == 30
    note = f"{1000 * ours:.2f} ms; a deepcopy each tick costs {8 * copied / pickled:.0f}x"
    yield Figure(f"8-tick rollback of {units:,} entities", ours / pickled, "x pickle", at_most=2.5, note=note)


def sprite_cost():
    name = "8-tick rollback of 5,000 sprites of which 100 move, beyond the steps"
    if not find_spec("pygame"):
        yield Skipped(name, "pygame is not installed: pip install pygame-ce")
        return
    from bench.sprites import Level, Push, Size, pickled_copy

    spec = spec_of(Level)
    first = first_checkpoint(
        spec, seed=1, tick_rate=30, options=spec.encode_options(Size()), players={0: "a"}
    )
    world, plain = World(spec, first), World(spec, first)
    prediction = Prediction(world, 0, lambda tick: False, StepBudget(float, 60))

    def roll_back():
        wrong_guess = TickInput(((0, spec.input.encode(Push(world.tick % 2))),))
        world.step(wrong_guess)
        prediction.confirm(world.tick - 1, wrong_guess)
        prediction.run_to(world.tick + 8, world, lambda tick: TickInput())

    def step():
        for _ in range(9):
            plain.step(TickInput())

    roll_back()
    before = prediction.rollbacks
    ours, stepped, pickled = best_seconds(roll_back, step, lambda: pickled_copy(world.game), rounds=25)
    assert prediction.rollbacks == before + 25
    note = f"{1000 * (ours - stepped):.2f} ms against {1000 * pickled:.2f} ms"
    yield Figure(name, (ours - stepped) / pickled, "x pickle", at_most=0.25, note=note)


class Spark:
    def __init__(self, life, parent):
        self.life, self.parent = life, parent


@tw.game(input=Stick)
class Sparks:
    """Spawns and deaths that depend on the input."""

    def __init__(self, setup):
        self.rng = tw.Random(setup.seed)
        self.sparks = []
        self.deaths = 0

    def step(self, tick):
        for stick in tick.inputs.values():
            if stick.direction % 2:
                self.sparks.append(
                    Spark(self.rng.randrange(1, 9), self.sparks[-1].life if self.sparks else None)
                )
        for spark in self.sparks:
            spark.life -= 1
        self.deaths += sum(spark.life == 0 for spark in self.sparks)
        self.sparks = [spark for spark in self.sparks if spark.life]
        if tick.number == Fault.from_tick:
            self.deaths += 1


def long_run():
    rig = Rig(Sparks, loss=0.2)
    host, guest = rig.start(2, sync=tw.Rollback(), check=tw.SyncCheck(every=1))
    rig.update = wiggling(rig)
    rig.until(lambda: host.confirmed_tick >= 100_000, within=4000)
    alarms = sum(isinstance(event, tw.Desync) for _, event in rig.events[host])
    note = f"{host.stats.rollbacks + guest.stats.rollbacks:,} rollbacks, {host.game.deaths:,} deaths"
    yield Figure("Desyncs in 100,000 checked ticks at 20% loss", alarms, "", at_most=0, note=note)

    fault_tick, wiggle = host.tick + 10, rig.update

    def update(session):
        Fault.from_tick = fault_tick if session is guest else None
        return wiggle(session)

    rig.update = update
    rig.until(lambda: rig.first(host, tw.Repaired))
    Fault.from_tick = None
    desync = next(event for _, event in rig.events[host] if isinstance(event, tw.Desync))
    difference = desync.report.differences[0]
    named = (desync.tick, difference.path) == (fault_tick, "game.deaths") and difference.where is not None
    yield Figure("Faults then planted that were named and repaired, of 1", int(named), "", at_least=1)


def measure():
    for part in (stall(), right_guesses(), cost(200), cost(2000), sprite_cost(), long_run()):
        yield from part
