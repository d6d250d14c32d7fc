"""What must come true once the network has healed."""

import tickwire as tw
from soak import queues
from soak.checker import ViolationError, require
from soak.game import Chronicle, Machine
from tickwire.model.declaration import spec_of
from tickwire.replay.reader import Recording
from tickwire.replay.verification import verify

ALL_DROPPED, NOBODY_LEFT = "all dropped", "nobody left"

# An election may take four timeouts, after the one in which the host was missed.
_TIMEOUTS_TO_SETTLE = 5
_SECONDS_TO_SETTLE = 10.0
# A joiner that has not been told the timeout of the match may wait for the default one.
_SECONDS_TO_BE_WELCOMED = 10.0
_LOOK_SECONDS = 0.2
_MIN_SPEED = 0.8
# The longest after healing: through a relay, with a frame's wait at each hop.
_ROUND_TRIP_SECONDS = 0.4
_REPLAYS_VERIFIED = 3


def recover(simulation):
    """Whoever is left settles into matches. Then everyone comes back to one of them, or to a save."""
    settle(simulation)
    simulation.checker.is_settled = True
    simulation.log("settled")
    run_until(simulation, "silent desync", _unreported)
    run_until(simulation, "commands", _left_behind)
    matches = _matches(simulation)
    if matches:
        _, *others = sorted(matches, key=len, reverse=True)
        for peer in (peer for match in others for peer in match):
            simulation.quit(peer)
    else:
        _save_what_is_left(simulation)
        simulation.log(ALL_DROPPED if simulation.saved else NOBODY_LEFT)
        simulation.open(saved=simulation.saved)
        settle(simulation)
    bring_back(simulation)


def bring_back(simulation):
    """Everyone who is gone and was not kicked, or else a newcomer. One whose seat the match never had tries twice."""
    (host,) = simulation.hosts
    if not _expected(simulation):
        simulation.join(host)
    for _ in range(2):
        for gone in _expected(simulation):
            simulation.rejoin(host, gone)
        settle(simulation)
    require(
        not _expected(simulation), "return", f"{', '.join(map(str, _expected(simulation)))} cannot return"
    )
    if not any(peer.is_playing for peer in simulation.alive):
        simulation.join(host)
        settle(simulation)


def finish(simulation):
    """Each match runs a command of each player, reaches its full speed, and is won."""
    for peer in simulation.alive:
        if peer.is_playing:
            peer.send()
    settle(simulation)
    run_until(simulation, "pace", _slowed)
    run_until(simulation, "queue", _undrained)
    matches = _matches(simulation)
    for match in matches:
        simulation.rng.choice([peer for peer in match if peer.is_playing]).send(ends=True)
    run_until(simulation, "finish", lambda _: (f"{peer} has not ended" for peer in simulation.alive))
    for match in matches:
        endings = {(peer.ended.reason, peer.ended.result, peer.entry.gold) for peer in match}
        require(len(endings) == 1 and match[0].ended.reason is tw.EndReason.finished, "finish", endings)
    simulation.check_drops()


def verify_replays(simulation):
    """A machine without a planted fault records what any other can reproduce, whatever it was handed."""
    sound = [peer for peer in simulation.peers if peer.entry and peer.ended and not peer.machine.bonus]
    simulation.rng.shuffle(sound)
    Machine.current = Machine({})
    for peer in sound[:_REPLAYS_VERIFIED] if simulation.plan.mode != "snapshot" else ():
        verification = verify(Recording.read(simulation.replay_of(peer.number)), spec_of(Chronicle))
        require(verification.checksum is not None, "replay", f"that of {peer} gives {verification}")


def settle(simulation):
    run_until(simulation, "progress", _unsettled)


def run_until(simulation, rule, complaints):
    """Until `complaints(simulation)` yields none. It breaks `rule` if that takes too long."""
    deadline = simulation.now + _TIMEOUTS_TO_SETTLE * simulation.plan.timeout_seconds + _SECONDS_TO_SETTLE
    while complaint := next(complaints(simulation), None):
        has_joiners = not all(peer.started for peer in simulation.alive)
        if simulation.now > deadline + has_joiners * _SECONDS_TO_BE_WELCOMED:
            raise ViolationError(rule, complaint)
        _prompt(simulation)
        run_for(simulation, _LOOK_SECONDS)


def run_for(simulation, seconds):
    for _ in range(round(seconds * simulation.frame_rate)):
        simulation.frame()


def _expected(simulation):
    return [peer for peer in simulation.absentees() if not peer.person.is_kicked]


def _save_what_is_left(simulation):
    """A session that has ended can still save, unless its machine crashed."""
    if able := [peer for peer in simulation.checker.peers if peer.entry and not peer.crashed]:
        latest = max(able, key=lambda peer: (peer.role != "spectator", peer.is_host, peer.entry.tick))
        if latest.role == "server" or (simulation.plan.mode != "snapshot" and latest.player is not None):
            simulation.save(latest)


def _unreported(simulation):
    """Players whose games once differed, and now agree, were not repaired in silence. The report may come later."""
    for match in _matches(simulation) if not simulation.counts["Desync"] else ():
        golds = {}
        for peer in (peer for peer in match if peer.player is not None):
            if any(golds.setdefault(link, gold) != gold for link, gold in peer.golds.items()):
                yield f"{peer} differed from its match, and nobody was told"


def _left_behind(simulation):
    """Under gentle faults and one host, the commands of one who closed have run too."""
    checker = simulation.checker
    for host in simulation.hosts if simulation.plan.gentle and not checker.has_lost_host else ():
        for peer in (peer for peer in checker.peers if peer.closed and not peer.person.is_kicked):
            if (ran := host.entry.orders_run.get(peer.number, 0)) < peer.orders_sent:
                yield f"{peer} sent {peer.orders_sent} commands and closed, and {ran} ran"


def _prompt(simulation):
    """Does what only people can: ends pauses, and makes up the numbers of a match that has not begun."""
    for peer in simulation.alive if simulation.plan.mode != "snapshot" else ():
        if peer.is_playing:
            peer.session.unpause()
        elif peer.number == 0:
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
    fresh_at = max(simulation.checker.healed_at + _ROUND_TRIP_SECONDS, simulation.now - _ROUND_TRIP_SECONDS)
    for peer in simulation.alive:
        if peer.entry_times[-1] < fresh_at:
            yield f"{peer} is stuck after tick {peer.entry and peer.entry.tick}"
    for match in _matches(simulation):
        hindmost = min(match, key=lambda peer: peer.entry.tick)
        if not (simulation.plan.has_rooms or any(peer.is_host for peer in match)):
            yield f"{hindmost} has no host"
        # One who has been dropped still runs, for a while, the ticks that came while it was frozen.
        if max(peer.entry.tick for peer in match) - hindmost.entry.tick > simulation.plan.tick_rate:
            yield f"{hindmost} is still behind, at tick {hindmost.entry.tick}"
        players = {peer.player for peer in match} - {None}
        for peer in match:
            yield from _unsettled_in(peer, players, hindmost.entry, simulation.checker.held_seats)


def _unsettled_in(peer, players, common, held_seats):
    entry = peer.entry
    if entry.keys.keys() - entry.absent != players or not held_seats.issuperset(entry.absent):
        yield f"{peer} plays with {sorted(entry.keys)}, {entry.absent} absent, but {sorted(players)} are there"
    if peer.golds.get(common.link) != common.gold:
        yield f"{peer} disagrees with its match on tick {common.tick}"
    # A host that is lost takes with it the commands of its save that have not run yet.
    saved_orders = peer.resumed.orders if peer.resumed and peer.follows is None else {}
    for sender, sent in ({peer.number: peer.orders_sent} | saved_orders).items():
        if entry.orders_run.get(sender, 0) < sent:
            yield f"#{sender} sent {sent} commands, and {entry.orders_run.get(sender, 0)} ran on {peer}"
    if peer.player is not None and entry.keys[peer.player] != (peer.keys.fire, peer.keys.aim):
        yield f"{peer} holds {peer.keys}, but the game sees {entry.keys[peer.player]}"
    if entry.host is None and not peer.is_host and peer.session.latest.tick < entry.tick - 10:
        yield f"the frames of {peer} stopped at tick {peer.session.latest.tick}"


def _slowed(simulation):
    """Rollback with a window shorter than the round trip stalls on the best of days."""
    sync, tick_rate = simulation.plan.sync, simulation.plan.tick_rate
    if isinstance(sync, tw.Rollback) and (sync.window + sync.delay - 2) / tick_rate < _ROUND_TRIP_SECONDS:
        return
    for host in simulation.hosts:
        ticks = sum(at > simulation.now - 1 for at in host.entry_times)
        if ticks < _MIN_SPEED * tick_rate:
            yield f"{host} ran {ticks} ticks in the last second"


def _undrained(simulation):
    return (f"{peer} still holds {held}" for peer in simulation.alive if (held := queues.undrained(peer)))
