"""One fault at a time, in a match that has recovered. With nothing else wrong, the outcome is known exactly."""

from dataclasses import replace

from soak.checker import require
from soak.game import Keys
from soak.peer import Saved
from soak.recovery import run_for, run_until, settle
from tests.relay.nats import can_punch
from tickwire.match.rounds import ticks_per_round

# Several round trips of a healed link, through a relay.
_DELIVERY_SECONDS = 1.0
_SLOW_LOAD, _SLOW_SECONDS = 1.7, 3.0


def play_scene(simulation, name):
    (host,) = simulation.hosts
    if not any(peer.is_playing for peer in simulation.alive if peer is not host):
        simulation.join(host)
        settle(simulation)
    guests = [peer for peer in simulation.alive if peer.is_playing and peer is not host]
    simulation.log(f"scene {name}")
    SCENES[name](simulation, host, guests)
    settle(simulation)


def save_and_resume(simulation, host, guests):
    """Everyone sends a last command and quits, at times in a pause. They meet again, and all those commands run."""
    plan, rng, invite = simulation.plan, simulation.rng, host.session.invite
    if plan.mode != "snapshot" and rng.random() < 0.5:
        host.session.pause()
        run_for(simulation, _DELIVERY_SECONDS / 2)
    for guest in guests:
        guest.send()
    for peer in simulation.alive:
        if peer is not host:
            simulation.quit(peer)
    run_for(simulation, _DELIVERY_SECONDS)
    if host.is_playing:
        host.send()
    saved = Saved.by(host)
    saved = replace(saved, orders=saved.orders | {guest.number: guest.orders_sent for guest in guests})
    simulation.quit(host)
    # A guest who became the host has no autosave.
    if plan.autosaves and host.role in ("host", "server"):
        saved = replace(saved, data=simulation.autosave_of(host.number))
        require(saved.data.exists(), "save", f"{host} closed, and wrote no autosave")
    run_for(simulation, _DELIVERY_SECONDS / 2)
    host = simulation.open(rng.choice((1, 1 + len(guests))), saved)
    for guest in guests:
        # On a relay the old invite leads to the new host. Only an invite lets a name claim a seat.
        simulation.rejoin(
            host, guest, invite if plan.relays else host.session.invite, by_name=rng.random() < 0.3
        )


def leave_and_return(simulation, host, guests):
    """A command that is sent just before `close()` runs, though its first datagrams are lost."""
    guest = simulation.rng.choice(guests)
    guest.send(simulation.rng.choice((0, 5000)))
    simulation.internet.split([([guest.line], [])])
    simulation.quit(guest)
    simulation.internet.split([])
    settle(simulation)
    ran = host.entry.orders_run.get(guest.number, 0)
    require(
        ran == guest.orders_sent, "commands", f"{guest} sent {guest.orders_sent} and closed, and {ran} ran"
    )
    simulation.rejoin(host, guest)


def sleep(simulation, host, guests):
    """The match goes on without a silent player, who then returns with the keys that it held."""
    guest = simulation.rng.choice(guests)
    guest.press(Keys(fire=True))
    settle(simulation)
    guest.frozen_until = simulation.now + simulation.plan.timeout_seconds
    while guest.player not in host.entry.absent:
        require(simulation.now < guest.frozen_until, "absence", f"{host} does not go on without {guest}")
        simulation.frame()
    guest.frozen_until = 0.0
    guest.send()


def slow_computer(simulation, host, guests):
    """Too slow for full speed, and fast enough for half. Nobody is dropped, and the match speeds up afterwards."""
    slow = host if simulation.plan.mode == "snapshot" else simulation.rng.choice([host, *guests])
    simulation.net.slow(slow.session, step=_SLOW_LOAD / simulation.plan.tick_rate)
    slow.is_slow = True
    run_for(simulation, _SLOW_SECONDS)
    simulation.net.slow(slow.session)


def blame(simulation, host, guests):
    """Every player is told who is wrong, and the right state wins. In a tie, the host's side is taken."""
    players, rng = [host, *guests], simulation.rng
    # Under rollback a flaky machine may spend its one fault on a guess that is then taken back.
    is_flaky = simulation.plan.mode == "lockstep" and rng.random() < 0.5
    culprit = rng.choice(players if len(players) > 2 or is_flaky else guests)
    # A joiner has no vote in the round of checks during which it came, which could leave a tie.
    round_ticks = ticks_per_round(simulation.plan.tick_rate)
    newest_ticks = min(len(peer.golds) for peer in players)
    bad_tick = max(peer.session.tick for peer in players) + max(1, round_ticks - newest_ticks)
    culprit.machine.plant(bad_tick, rng, is_flaky=is_flaky)
    simulation.checker.has_planted_desync = True
    simulation.log("planted desync", f"at {culprit}, tick {bad_tick}, flaky={is_flaky}")
    surplus = _surplus_gold(host)

    def blamed_by(peer):
        return {each.players for each in peer.desyncs if each.tick > bad_tick - round_ticks}

    run_until(
        simulation, "blame", lambda _: (f"{peer} was not told" for peer in players if not blamed_by(peer))
    )
    for peer in players:
        require(blamed_by(peer) == {(culprit.player,)}, "blame", f"{peer} was told of {blamed_by(peer)}")
    settle(simulation)
    require(_surplus_gold(host) == surplus, "blame", f"the state of {culprit} has won")


def move_path(simulation, host, _):
    """A newcomer goes direct, falls back to the relay when that path dies, and goes direct again."""
    # A bare router that a stray probe has moved to another port gives all later peers that port, which no relay sees.
    has_moved = host.line.router.kind == "bare" and len(host.line.sockets) > 1
    router = "firewalled" if can_punch(host.line.router.kind, "firewalled") and not has_moved else "open"
    guest, relayed_only = simulation.join(host, router=router), simulation.internet.relayed_only

    def reach(route):
        def complaints(_):
            if guest.is_playing:
                guest.send()
            if guest.route != route:
                yield f"the route of {guest} is not {route}"

        run_until(simulation, "route", complaints)

    reach("direct")
    relayed_only.add(guest.line.router.ip)
    reach("relay")
    relayed_only.clear()
    reach("direct")


def lose_relay(simulation, _, guests):
    """The first relay crashes. It starts again at once, unless there is a second to move to."""
    internet = simulation.internet
    internet.stop_relay(internet.relay_ips[0], is_crash=True)
    if len(internet.relay_ips) == 1:
        internet.start_relays()
    for guest in guests:
        guest.send()
    run_for(simulation, _DELIVERY_SECONDS)


def _surplus_gold(peer):
    """That of earlier planted faults, whose state may have won."""
    return peer.entry.gold - sum(peer.entry.orders_run.values())


SCENES = {
    each.__name__: each
    for each in (save_and_resume, leave_and_return, sleep, slow_computer, blame, move_path, lose_relay)
}
