"""The numbers to balance."""

WIDTH, HEIGHT = 22, 14
CAMPS = [(5, 4), (16, 4), (10, 11)]
ARMY = ["worker"] * 5 + ["soldier"] * 6 + ["archer"] * 5
MAX_UNITS = 80
KINDS = {
    "worker": {"hp": 30, "damage": 1, "reach": 1, "pace": 2, "cost": 20},
    "soldier": {"hp": 60, "damage": 7, "reach": 1, "pace": 3, "cost": 35},
    "archer": {"hp": 40, "damage": 5, "reach": 3, "pace": 4, "cost": 45},
}


def price(kind, army_size):
    # Big armies are dearer to feed.
    return KINDS[kind]["cost"] + army_size // 2


def damage(attacker, defender):
    dealt = KINDS[attacker.kind]["damage"] + attacker.rank
    if defender.kind == "soldier":
        dealt -= 1
    return max(dealt, 1)
