"""What every machine does, the host too: load the game, run ticks and report checksums."""
