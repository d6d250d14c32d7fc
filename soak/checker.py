"""What must hold at every moment, however bad the network is.

Every tick emits a hash of all that the players have done, so each session's confirmed history is seen through its
events. A failure begins with the name of its rule.

- `history`: Each session's ticks follow one another, and histories diverge only where the host differs. Only a
  spectator under a new host, or a player whom the match went on without, or a slow machine in a repair, may reload.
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

import tickwire as tw
from soak.game import Entry

# A correct peer never causes these. Damaged datagrams are stopped below, by the transport.
_FORBIDDEN_DROPS = (
    "bad_frame",
    "bad_model",
    "bad_userframe",
    "bad_message",
    "unknown_baseline",
    "unknown_model",
)
# These are how a session that has lost its match ends.
_LOST = (tw.EndReason.timeout, tw.EndReason.unreachable, tw.EndReason.closed)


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
        self.kicked = set()
        self.has_planted_desync = self.has_lost_host = False
        # Set once the healed match has settled. From then on nobody may drop out.
        self.is_settled = False
        self._plan = plan
        self._peers = peers
        self._entries = {}
        self._children = {}
        self._successors = {}
        self._predecessors = {}
        self._views = {}
        # Players whom some match has gone on without. Only they may have to load it afresh.
        self._gone_without = set()

    def observe(self, peer, event, now):
        require(peer.ended is None, "events", f"{peer} got {event} after Ended")
        match event:
            case tw.Started():
                require(not peer.started, "events", f"{peer} started twice")
                peer.started, peer.started_as = True, peer.player
            case tw.Effect(value):
                self._confirm(peer, Entry(*value), now)
            case tw.HostChanged(player):
                self._follow(peer, player)
            case tw.PlayerAbsent(player) | tw.PlayerLeft(player):
                self._gone_without.add(player)
            case tw.Desync(tick, players):
                self._check_desync(peer, tick)
                # A repair passes over the ticks that a machine far behind would have run on a wrong game.
                peer.may_skip_ticks |= peer.is_slow and (not players or peer.player in players)
            case tw.Ended():
                peer.ended = event
                require(
                    self._may_end(peer, event), "ending", f"{peer} ended with {event.reason}: {event.message}"
                )

    def observe_frames(self, peer):
        """In the snapshot mode, a client's newest frame is exactly what the server had for it."""
        session = peer.session
        if peer.role == "server":
            game = session.game
            self._views.setdefault(session.tick, {p: _view(game, p) for p in game.places})
        elif latest := session.latest:
            wanted = self._views[latest.tick][peer.player]
            require(latest.entities == wanted, "frame", f"{peer} holds {latest.entities}, not {wanted}")
            require(peer.player in session.entities, "frame", f"{peer} does not draw its avatar")
        drops = [name for name in _FORBIDDEN_DROPS if session.stats.drops.get(name)]
        require(not drops, "frame", f"{peer} counted {drops}")

    def _follow(self, peer, host):
        require(peer.player == peer.started_as, "events", f"{peer} started as {peer.started_as}")
        peer.is_host = host == peer.player
        if peer.is_host:
            self._predecessors[host] = peer.follows
        peer.follows = host
        # A spectator may have seen ticks that the new host never did, and then loads afresh.
        peer.may_skip_ticks |= peer.player is None

    def _confirm(self, peer, entry, now):
        where = f"tick {entry.tick} on {peer}"
        require(peer.started, "events", f"{where} came before Started")
        require(not entry.complaint, "commands", f"{entry.complaint}, by {where}")
        follows = peer.entry is not None and entry.parent == peer.entry.link
        may_skip_ticks = peer.may_skip_ticks or peer.player in self._gone_without
        require(follows or may_skip_ticks, "history", f"{where} does not follow its last, {peer.entry}")
        sibling = self._children.setdefault((entry.parent, entry.host), entry)
        require(sibling.link == entry.link, "history", f"{where} is {entry}, and elsewhere {sibling}")
        first = self._entries.setdefault(entry.link, entry)
        require(first.gold == entry.gold or self.has_planted_desync, "state", f"{where} has other gold")
        parent = self._entries.get(entry.parent)
        if first is entry and parent and parent.term != entry.term:
            self._check_succession(parent, entry, now)
        # Ticks that the old host sealed may still come between HostChanged and the new host's first.
        if not follows or entry.term != peer.entry.term:
            peer.may_skip_ticks = False
        peer.is_host |= entry.host is not None and entry.host == peer.player
        peer.entry, peer.entry_at, peer.golds[entry.link] = entry, now, entry.gold

    def _check_succession(self, before, first, now):
        """A host has one successor, unless its side of a split had already become a match of its own.

        A host that was lost before any of its ticks reached the others had a successor of its own. So had an
        heir who took over and was cut off at once, though the others never learn that it did.
        """
        predecessor = self._predecessors.get(first.host)
        rivals = self._successors.setdefault(
            (before.term, before.host if predecessor is None else predecessor), []
        )
        had_heir = any(peer.closed and peer.player == before.host for peer in self._peers)
        for rival_before, rival, rival_at in rivals:
            apart = rival.host not in before.keys or first.host not in rival_before.keys
            apart |= had_heir and now - rival_at > self._plan.timeout_seconds / 2
            require(
                apart,
                "succession",
                f"both {rival.host} (tick {rival.tick}) and {first.host} (tick {first.tick}) succeeded {before.host}",
            )
        rivals.append((before, first, now))

    def _check_desync(self, peer, tick):
        """Without each tick's checksum, a report gives the first tick of the round in which the games diverged."""
        ticks = range(tick, tick + self._plan.tick_rate // 2)
        is_real = any(at in ticks and len(golds) > 1 for (at, _), golds in self.golds.items())
        require(is_real, "false desync", f"{peer} was told of a desync on tick {tick}, where all agreed")

    def _may_end(self, peer, ended):
        reason = ended.reason
        # A server that is closed while it delivers the result still reports it.
        if peer.closed and not (peer.role == "server" and reason is tw.EndReason.finished):
            return reason is tw.EndReason.closed
        if reason is tw.EndReason.finished:
            # One that arrives after the last tick has run none, and still learns the result.
            wanted = [peer.entry.link] if peer.entry else self._entries
            return not peer.started or ended.result in wanted
        if reason is tw.EndReason.kicked:
            return bool(self.kicked) if peer.player is None else peer.player in self.kicked
        if reason is tw.EndReason.password:
            # A seat that was promised but never sealed is unknown to a later host.
            return peer.role == "returner" and peer.player is None and len(self._hosts()) > 1
        return reason in _LOST and not self.is_settled and (not self._plan.gentle or self._is_stranded(peer))

    def _is_stranded(self, peer):
        """Whether even gentle faults can have left it with no match."""
        others_play = any(other.is_playing for other in self._peers)
        return self.has_lost_host and (self._plan.mode == "snapshot" or not peer.started or not others_play)

    def _hosts(self):
        return [peer for peer in self._peers if peer.is_host]


def _view(game, player):
    entities = game.entities()
    return {each: entities[each] for each in game.visible(player)}
