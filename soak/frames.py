"""In the snapshot mode, a client's newest frame is exactly what the server had for it."""

import copy

import tickwire as tw
from soak.checker import ViolationError, require
from soak.game import LEDGER, Piece
from tickwire.snapshot.views import LINGER_MARGIN

# A correct peer never causes these. Damaged datagrams are stopped below, by the transport.
_FORBIDDEN_DROPS = (
    "bad_frame",
    "bad_model",
    "bad_userframe",
    "bad_message",
    "unknown_baseline",
    "unknown_model",
)


class Frames:
    """What each server had after each of its updates."""

    def __init__(self):
        self._worlds = {}
        self._checked = {}

    def record(self, tick, game):
        if (game.term, tick) not in self._worlds:
            entities = game.entities() | {LEDGER: copy.deepcopy(game.ledger)}
            views = {player: game.visible(player) for player in (None, *game.places)}
            self._worlds[game.term, tick] = entities, views

    def check(self, peer):
        session = peer.session
        if (latest := session.latest) is None or not peer.entry or self._checked.get(peer) == latest.tick:
            return
        self._checked[peer] = latest.tick
        entities, views = self._worlds[peer.entry.term, latest.tick]
        needed, allowed = (_ids_in(views[peer.player], entities, margin) for margin in (0, LINGER_MARGIN))
        wanted = {each: entities[each] for each in needed | (allowed & latest.entities.keys())}
        if latest.entities != wanted:
            raise ViolationError("frame", f"{peer} holds {latest.entities}, not {wanted}")
        draws_avatar = peer.player in session.entities or peer.player is None
        require(draws_avatar, "frame", f"{peer} does not draw its avatar")


def check_drops(peer):
    drops = [name for name in _FORBIDDEN_DROPS if peer.session.stats.drops.get(name)]
    require(not drops, "frame", f"{peer} counted {drops}")


def _ids_in(view, entities, margin):
    if not isinstance(view, tw.Area):
        return set(view)
    return set(view.also) | {
        each
        for each, piece in entities.items()
        if isinstance(piece, Piece)
        and -margin * view.width <= piece.x - view.left <= (1 + margin) * view.width
        and -margin * view.height <= piece.y - view.top <= (1 + margin) * view.height
    }
