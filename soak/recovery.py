"""What must come true once the network has healed.

- `progress`: Every session ends or plays on. Those in one match agree on the state and on who is in it, and all their
  commands and input have run. Then one more player joins or returns, and nobody may drop out.
- `silent desync`: If two of those players ever differed, somebody got `Desync`.
- `queue`: The queues drain.
- `finish`: `tick.end` reaches everyone in a match, with one result.
- `replay`: The replays of up to three machines without a planted fault verify.

These are allowed: a host that is cut off plays on as a match of its own, a minority ends with `timeout`, and a session
that ends may lose the commands that had no tick yet. After a planted desync the machines must agree again, but on
either state. Which machine a report blames is not checked here.
"""

import tickwire as tw
from soak import queues
from soak.checker import ViolationError, require
from soak.game import Chronicle, Machine
from tickwire.model.declaration import spec_of
from tickwire.replay.reader import Recording
from tickwire.replay.verification import verify

# An election may take four timeouts, after the one in which the host was missed.
_TIMEOUTS_TO_SETTLE = 5
_SECONDS_TO_SETTLE = 10.0
# A joiner that has not been told the timeout of the match may wait for the default one.
_SECONDS_TO_BE_WELCOMED = 10.0
_LOOK_SECONDS = 0.5
_REPLAYS_VERIFIED = 3


def recover(simulation):
    """Whoever is left settles into matches. Then each takes one more player, runs commands, and is won."""
    _run_until(simulation, "progress", _unsettled)
    simulation.checker.is_settled = True
    simulation.log("settled" if simulation.alive else "nobody left")
    _require_reports(simulation)
    for host in simulation.hosts[:1]:
        absentees = simulation.absentees()
        simulation.rejoin(host, absentees[0]) if absentees else simulation.join(host)
    for peer in simulation.alive:
        if peer.is_playing:
            peer.send()
    _run_until(simulation, "progress", _unsettled)
    _run_until(simulation, "queue", _undrained)
    matches = _matches(simulation)
    for match in matches:
        simulation.rng.choice([peer for peer in match if peer.is_playing]).send(ends=True)
    _run_until(simulation, "finish", lambda _: (f"{peer} has not ended" for peer in simulation.alive))
    for match in matches:
        endings = {(peer.ended.reason, peer.ended.result, peer.entry.gold) for peer in match}
        require(len(endings) == 1 and match[0].ended.reason is tw.EndReason.finished, "finish", endings)


def verify_replays(simulation):
    """A machine without a planted fault records what any other can reproduce, whatever it was handed."""
    sound = [peer for peer in simulation.peers if peer.entry and peer.ended and not peer.machine.bonus]
    simulation.rng.shuffle(sound)
    Machine.current = Machine({})
    for peer in sound[:_REPLAYS_VERIFIED] if simulation.plan.mode != "snapshot" else ():
        verification = verify(Recording.read(simulation.replay_of(peer.number)), spec_of(Chronicle))
        require(verification.checksum is not None, "replay", f"that of {peer} gives {verification}")


def _require_reports(simulation):
    """Players whose games once differed, and now agree, were not repaired in silence."""
    for match in _matches(simulation) if not simulation.counts["Desync"] else ():
        golds = {}
        for peer in (peer for peer in match if peer.player is not None):
            is_alike = all(golds.setdefault(link, gold) == gold for link, gold in peer.golds.items())
            require(is_alike, "silent desync", f"{peer} differed from its match, and nobody was told")


def _run_until(simulation, rule, complaints):
    deadline = simulation.now + _TIMEOUTS_TO_SETTLE * simulation.plan.timeout_seconds + _SECONDS_TO_SETTLE
    while complaint := next(complaints(simulation), None):
        has_joiners = not all(peer.started for peer in simulation.alive)
        if simulation.now > deadline + has_joiners * _SECONDS_TO_BE_WELCOMED:
            raise ViolationError(rule, complaint)
        _prompt(simulation)
        for _ in range(round(_LOOK_SECONDS * simulation.plan.frame_rate)):
            simulation.frame()


def _prompt(simulation):
    """Does what only people can: ends pauses, and makes up the numbers of a match that has not begun."""
    for peer in simulation.alive if simulation.plan.mode != "snapshot" else ():
        if peer.is_playing:
            peer.session.unpause()
        elif peer.role == "host":
            players = [other for other in simulation.alive if other.role != "spectator"]
            if len(players) < simulation.plan.founders:
                simulation.join(peer)


def _matches(simulation):
    """A host that was cut off plays on, so there may be several."""
    by_term = {}
    for peer in simulation.alive:
        by_term.setdefault(peer.entry.term, []).append(peer)
    return list(by_term.values())


def _unsettled(simulation):
    for peer in simulation.alive:
        if peer.entry_at < max(simulation.healed_at + _LOOK_SECONDS, simulation.now - _LOOK_SECONDS / 2):
            yield f"{peer} is stuck after tick {peer.entry and peer.entry.tick}"
    for match in _matches(simulation):
        hindmost = min(match, key=lambda peer: peer.entry.tick)
        if not any(peer.is_host for peer in match):
            yield f"{hindmost} has no host"
        players = sorted(peer.player for peer in match if peer.player is not None)
        for peer in match:
            yield from _unsettled_in(peer, players, hindmost.entry)


def _unsettled_in(peer, players, common):
    entry = peer.entry
    if sorted(entry.keys) != players:
        yield f"{peer} plays with {sorted(entry.keys)}, but {players} are there"
    if peer.golds.get(common.link) != common.gold:
        yield f"{peer} disagrees with its match on tick {common.tick}"
    if entry.orders_run.get(peer.number, 0) != peer.orders_sent:
        yield f"{peer} sent {peer.orders_sent} commands, and {entry.orders_run.get(peer.number, 0)} ran"
    if peer.player is not None and entry.keys[peer.player] != (peer.keys.fire, peer.keys.aim):
        yield f"{peer} holds {peer.keys}, but the game sees {entry.keys[peer.player]}"
    if peer.role == "player" and entry.host is None and peer.session.latest.tick < entry.tick - 10:
        yield f"the frames of {peer} stopped at tick {peer.session.latest.tick}"


def _undrained(simulation):
    return (f"{peer} still holds {held}" for peer in simulation.alive if (held := queues.undrained(peer)))
