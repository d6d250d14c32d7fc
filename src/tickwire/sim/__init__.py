"""Runs a game: ticks, checkpoints, effects and rollback."""
