"""The bounds of the lockstep layer."""

# Twice the largest lockstep matches that people play. The host sends each command to all of them.
MAX_PLAYERS = 64
MAX_SPECTATORS = 256
# Ids are never reused, and every joiner is sent the list of them all.
MAX_SEATS = 1024
# How long a player who timed out keeps its place from strangers: enough to restart a computer.
SEAT_HOLD_SECONDS = 300.0

# A command up to this size shares a packet with its seal. A bigger one travels on the bulk lane.
MAX_SMALL_COMMAND_BYTES = 1000
# One player's share of one tick; the rest waits for the next. Real matches peak at 44 commands.
MAX_COMMANDS_PER_TICK = 256
MAX_COMMAND_BYTES_PER_TICK = 16_384
# One player's commands that are sent but not yet sealed. `send` refuses past these, so a peer past them floods.
MAX_UNSEALED_COMMANDS = 8192
MAX_UNSEALED_BYTES = 32 << 20
# Bulk commands held for ticks not yet sealed: two for each player. The oldest, whose sender left, go first.
MAX_BULK_COMMAND_BYTES = 2 * MAX_PLAYERS << 20

# The largest run-ahead, rollback window and input delay, in ticks.
MAX_LEAD_TICKS = 240
# What a peer may hold and not have run. A joiner on a slow link gathers minutes of it, not hours.
MAX_LOG_TICKS = 1 << 20
MAX_LOG_BYTES = 256 << 20
# A spectator this far behind is dropped, and the router keeps no older ticks. A longer `timeout` raises it.
MAX_BEHIND_SECONDS = 120.0
# Successors that may close in turn before one takes over. Past it the others hold an election.
MAX_HANDOVER_STEPS = 8
# Host changes that a sleeping peer can follow. Past it that peer ends, and may join again with its seat.
MAX_SUCCESSIONS = 8
# Times that one player may have joined anew, unknown to a new host.
MAX_MISSED_REJOINS = 256
# A correct router never causes a RESEND, so a peer that asks often is flooding.
MAX_RESENDS = 64

# One update makes up at most this much lost time, so that a frozen loop does not freeze again catching up.
MAX_CATCH_UP_SECONDS = 0.3
