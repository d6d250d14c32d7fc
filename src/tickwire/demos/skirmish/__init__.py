"""A real-time strategy game, in lockstep."""
