"""Checksums are voted on in rounds of half a second. The peers and the host must count them alike."""

# However dear the state, it is checked this often.
MAX_CHECK_INTERVAL_SECONDS = 10
# Rounds wait this long for the vote's result only in a match with nobody left to vote.
MAX_OPEN_ROUNDS = 1024


def ticks_per_round(tick_rate: int) -> int:
    return max(1, tick_rate // 2)
