"""Closes in and attacks, and sometimes blocks. It changes its mind about as often as a hand does."""

import tickwire as tw
from tickwire.demos.duel.rules import ATTACKS, Controls, Duel, Stance
from tickwire.demos.rounds import Ready

DECISIONS_PER_TICK = 1 / 10


def bot(game: Duel, player: int, rng: tw.Random) -> list[object]:
    if game.rounds.current.waiting:
        return [Ready()] if player in game.rounds.seats and not game.rounds.seats[player].ready else []
    if player not in game.fighters or rng.random() > DECISIONS_PER_TICK:
        return []
    rival = next(fighter for key, fighter in game.fighters.items() if key != player)
    gap = rival.x - game.fighters[player].x
    if abs(gap) > ATTACKS[Stance.KICK].reach:
        return [Controls(left=gap < 0, right=gap > 0, jump=rng.random() < 0.15)]
    if rival.stance in ATTACKS and rng.random() < 0.4:
        return [Controls(block=True)]
    near = abs(gap) < ATTACKS[Stance.PUNCH].reach
    retreat = Controls(left=gap > 0, right=gap < 0)
    return [rng.choice([Controls(punch=near, kick=not near), Controls(kick=True), retreat, Controls()])]
