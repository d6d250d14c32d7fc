"""What must hold at every moment, however bad the network is.

Every tick emits a hash of all that the players have done, so each session's confirmed history is seen through its
events. A failure begins with the name of its rule.

- `history`: Each session's ticks follow one another, and histories diverge only where the host differs. Only a
  spectator under a new host, a replaced host, a player whom the host has lost or never knew, or a slow machine in a
  repair, may reload.
- `succession`: A host has one successor, unless the two sides of a split had already become separate matches, or its
  heir was cut off on taking over.
- `commands`: Each runs once, in order, undamaged, as its sender's, while the sender is in the match.
- `state`: Equal histories give equal states, until a desync is planted.
- `false desync`: `Desync` comes only where two runs of one history did give different states.
- `frame`: A client's newest frame is exactly what the server had for it, and no frame or message is refused as
  malformed or for its baseline.
- `queue`: The queues listed in `soak/queues.py` are within their limits. One session is sampled each second.
- `events`: `Started` comes once and before any tick, a new host changes nobody's id, and nothing follows `Ended`.
- `ending`: Nobody ends with `protocol`, `error`, `desync`, `full` or `version`, nor with another reason that nothing
  explains.
- `exception`: Nothing is raised.
"""

import math

import tickwire as tw
from soak.game import MIN_BONUS, read_entry
from tickwire.match.rounds import ticks_per_round

# These are how a session that has lost its match ends.
_LOST = (tw.EndReason.timeout, tw.EndReason.unreachable, tw.EndReason.closed)
# What was on its way when the network healed has arrived after this long.
_IN_FLIGHT_SECONDS = 1.0


class ViolationError(Exception):
    def __init__(self, rule, detail):
        super().__init__(f"{rule}: {detail}")
        self.rule = rule


def require(condition, rule, detail):
    if not condition:
        raise ViolationError(rule, detail)


class Checker:
    """Confirmed ticks form a tree, which may fork only where a new host takes over."""

    def __init__(self, plan, peers):
        # For each (tick, link): every amount of gold that a step gave, guesses included.
        self.golds = {}
        self.has_planted_desync = self.has_lost_host = self.has_kicked = self.has_restarted_relay = False
        self.healed_at = math.inf
        # Set once the healed match has settled. From then on nobody may drop out.
        self.is_settled = False
        self._plan = plan
        self._all_peers = peers
        self._entries = {}
        self._first_confirmed_at = {}
        self._first_of_term = {}
        # A slow machine's last slow frame may go on for seconds after the healing.
        self._woke_at = {}
        self.begin_match()

    @property
    def peers(self):
        """The sessions since the match was last hosted or resumed."""
        return self._all_peers[self._first_peer :]

    def begin_match(self):
        """A save may be resumed from any point of the tree, and by any player."""
        self._first_peer = len(self._all_peers)
        # The seats that a save keeps for their players, however long those are absent.
        self.held_seats = set()
        self._children = {}
        self._successors = {}
        self._predecessors = {}
        # Players whom some match has gone on without. Only they may have to load it afresh.
        self._gone_without = set()

    def observe(self, peer, event, now):
        require(peer.ended is None, "events", f"{peer} got {event} after Ended")
        match event:
            case tw.Started():
                require(not peer.started, "events", f"{peer} started twice")
                peer.started, peer.started_as = True, peer.player
                if peer.player is not None:
                    peer.person.seat = peer.session.seat
            case tw.Effect(value):
                self._confirm(peer, read_entry(value), now)
            case tw.HostChanged(player):
                self._follow(peer, player)
            case tw.PlayerAbsent(player) | tw.PlayerLeft(player) if self._plan.mode != "snapshot":
                self._gone_without.add(player)
            case tw.Paused() | tw.Unpaused():
                peer.is_paused = isinstance(event, tw.Paused)
            case tw.Desync(tick, players):
                self._check_desync(peer, tick)
                self._check_blame(peer, event)
                peer.desyncs.append(event)
                # A repair passes over the ticks that a machine far behind would have run on a wrong game.
                peer.may_skip_ticks |= peer.is_slow and (not players or peer.player in players)
            case tw.Ended():
                peer.ended = event
                require(
                    self._may_end(peer, event), "ending", f"{peer} ended with {event.reason}: {event.message}"
                )

    def note_roster(self, host):
        """A pause holds back the leave of one who has timed out, so no event may ever tell of it."""
        if host.is_paused:
            self._gone_without |= host.entry.keys.keys() - host.session.roster.keys()

    def _follow(self, peer, host):
        require(peer.player == peer.started_as, "events", f"{peer} started as {peer.started_as}")
        # A spectator or the replaced host may have run ticks that the new host never saw, and then loads afresh.
        peer.may_skip_ticks |= peer.player is None or peer.is_host
        peer.is_host = host == peer.player
        if peer.is_host:
            self._predecessors[host] = peer.follows
        peer.follows = host

    def _confirm(self, peer, entry, now):
        where = f"tick {entry.tick} on #{peer.number}"
        require(peer.started, "events", f"{where} came before Started")
        if entry.complaint:
            raise ViolationError(*f"{entry.complaint}, by {where}".split(": ", 1))
        if peer.resumed and peer.entry is None:
            self._check_resumption(peer, entry)
        follows = peer.entry is not None and entry.parent == peer.entry.link
        self._first_of_term.setdefault(entry.term, entry)
        if not (follows or self._may_reload(peer, entry)):
            raise ViolationError("history", f"{where} does not follow its last, {peer.entry}")
        sibling = self._children.setdefault((entry.parent, entry.host), entry)
        if sibling.link != entry.link:
            raise ViolationError("history", f"{where} is {entry}, and elsewhere {sibling}")
        first = self._entries.setdefault(entry.link, entry)
        self._first_confirmed_at.setdefault(entry.link, now)
        require(first.gold == entry.gold or self.has_planted_desync, "state", f"{where} has other gold")
        parent = self._entries.get(entry.parent)
        if first is entry and parent and parent.term != entry.term:
            self._check_succession(parent, entry, now)
        # Ticks that the old host sealed may still come between HostChanged and the new host's first.
        if not follows or entry.term != peer.entry.term:
            peer.may_skip_ticks = False
        if not follows:
            # A wrong game that is replaced before any check has seen it needs no report.
            peer.golds.clear()
        peer.is_host |= entry.host is not None and entry.host == peer.player
        peer.entry, peer.golds[entry.link] = entry, entry.gold
        peer.entry_times.append(now)
        if peer.is_slow and now > self.healed_at:
            self._woke_at.setdefault(peer, now)

    def _may_reload(self, peer, entry):
        if peer.may_skip_ticks or peer.player in self._gone_without:
            return True
        # The repair may come before the report, which waits for the slow machine's findings.
        if peer.is_slow and peer.entry.gold >= MIN_BONUS:
            return True
        # A newcomer whom only the replaced host had seated.
        terms, first = list(self._first_of_term), self._first_of_term[entry.term]
        is_later = terms.index(entry.term) > terms.index(peer.entry.term)
        return is_later and peer.follows == entry.host and peer.player not in (None, *first.keys)

    def _check_resumption(self, host, entry):
        saved = host.resumed
        if host.follows is None:
            is_next = entry.tick == saved.tick and (not saved.entry or saved.entry.link == entry.parent)
            require(is_next, "save", f"{host} resumed a save of tick {saved.tick} with {entry}")
            if saved.entry and self._plan.hold_seats and not self.has_kicked:
                lost = saved.entry.keys.keys() - entry.keys.keys()
                require(not lost, "save", f"{host} resumed a save, and did not hold the seats {lost}")
        self.held_seats = set(entry.keys) if self._plan.hold_seats else set()

    def _check_succession(self, before, first, now):
        """A host has one successor, unless its side of a split had already become a match of its own.

        A host that was lost before any of its ticks reached the others had a successor of its own. So had an
        heir who took over and was cut off at once, though the others never learn that it did. A host that is closing
        seals no leaves, so if it waits out the timeout of the other side, they show only in its heir's first tick.
        """
        predecessor = self._predecessors.get(first.host)
        rivals = self._successors.setdefault(
            (before.term, before.host if predecessor is None else predecessor), []
        )
        had_heir = any(peer.closed and peer.player == before.host for peer in self.peers)
        for rival_before, rival, rival_at in rivals:
            apart = rival.host not in before.keys or first.host not in rival_before.keys
            apart |= had_heir and now - rival_at > self._plan.timeout_seconds / 2
            sides = sorted(
                [(rival_before, rival, rival_at), (before, first, now)], key=lambda side: side[0].tick
            )
            (last_shared, elected, _), (_, heir, heir_at) = sides
            has_timed_out = heir_at - self._first_confirmed_at[last_shared.link] > self._plan.timeout_seconds
            apart |= had_heir and has_timed_out and elected.host not in heir.keys
            require(
                apart,
                "succession",
                f"both {rival.host} (tick {rival.tick}) and {first.host} (tick {first.tick}) succeeded {before.host}",
            )
        rivals.append((before, first, now))

    def _check_desync(self, peer, tick):
        """Without each tick's checksum, a report gives the first tick of the round in which the games diverged."""
        ticks = range(tick, tick + ticks_per_round(self._plan.tick_rate))
        is_real = any(at in ticks and len(golds) > 1 for (at, _), golds in self.golds.items())
        require(is_real, "false desync", f"{peer} was told of a desync on tick {tick}, where all agreed")

    def _check_blame(self, peer, desync):
        """While only one machine has held a wrong state, it is the one blamed. A report owns up to a tie."""
        tainted = [each for each in self._all_peers if each.machine.is_tainted]
        if len(tainted) == 1 and desync.players not in ((), (tainted[0].player,)):
            is_tie = "it may be the faulty one" in " ".join(str(desync.report).split())
            require(is_tie, "blame", f"{peer} was told of {desync.players}, and {tainted[0]} is wrong")

    def _may_end(self, peer, ended):
        reason = ended.reason
        # A server that is closed while it delivers the result still reports it.
        if peer.closed and not (peer.role == "server" and reason is tw.EndReason.finished):
            return reason is tw.EndReason.closed
        if reason is tw.EndReason.finished:
            # One that arrives after the last tick, or cannot catch up with it, still learns the result.
            last = peer.entry if peer.entry and peer.entry.is_last else self._entries.get(ended.result)
            return not peer.started or (last is not None and last.is_last and last.link == ended.result)
        if reason is tw.EndReason.kicked:
            return peer.person.is_kicked
        if reason is tw.EndReason.password:
            may_have_met_another = not self.is_settled and sum(each.is_host for each in self.peers) > 1
            return (
                peer.role == "returner"
                and not peer.started
                and (not peer.is_known_to_host or may_have_met_another)
            )
        if reason is tw.EndReason.refused:
            # A kick replaces the invite.
            return self.has_kicked and not (peer.started or self.is_settled)
        # It replaces the code too, and a relay that restarts forgets the old one.
        may_be_forgotten = self.has_kicked and self.has_restarted_relay and not self.is_settled
        if "no match has the code" in ended.message and may_be_forgotten:
            return True
        if reason is tw.EndReason.full:
            # A room keeps no seat for one who has left, and does for a stranger who may never come.
            is_reserved = peer.role == "returner" and "on their way" in ended.message
            return self._plan.has_rooms and not peer.started and (is_reserved or not self.is_settled)
        # One that has played on for a timeout since the network healed has no fault left to blame.
        healed_at = self._woke_at.get(peer, self.healed_at)
        has_recovered = peer.entry_times[-1] > healed_at + _IN_FLIGHT_SECONDS + self._plan.timeout_seconds
        if self.is_settled or has_recovered:
            return False
        return reason in _LOST and (not self._plan.gentle or self._is_stranded(peer))

    def _is_stranded(self, peer):
        """Whether even gentle faults can have left it with no match."""
        others_play = any(other.is_playing for other in self.peers)
        return self.has_lost_host and (self._plan.mode == "snapshot" or not peer.started or not others_play)
