"""The wire formats of two classic games, byte for byte: `classic.generals` and `classic.outpost2`."""
